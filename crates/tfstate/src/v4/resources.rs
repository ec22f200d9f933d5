//! Resources and their instances.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use super::Refusals;
use crate::address::{Dependency, dependency, module_path};
use crate::fields::{Expect, Fields, Table, count, text};
use crate::json::{Json, Kind};
use crate::state::decode_private;
use crate::typed::fits;
use crate::{Address, Attributes, Key, Mode, Object, Provider, Resource, Type};

const RESOURCE: Table<7> = [
    ("module", Expect::Text),
    ("mode", Expect::Text),
    ("type", Expect::Text),
    ("name", Expect::Text),
    ("each", Expect::Text),
    ("provider", Expect::Text),
    ("instances", Expect::List),
];
const INSTANCE: Table<13> = [
    ("index_key", Expect::Anything),
    ("status", Expect::Text),
    ("deposed", Expect::Text),
    ("provider", Expect::Text),
    ("schema_version", Expect::Count),
    ("attributes", Expect::Anything),
    ("attributes_flat", Expect::TextMap),
    ("sensitive_attributes", Expect::Anything),
    ("private", Expect::Anything),
    ("dependencies", Expect::Texts),
    ("identity", Expect::Anything),
    ("identity_schema_version", Expect::Count),
    ("create_before_destroy", Expect::Flag),
];
const PATH_STEP: Table<2> = [("type", Expect::Text), ("value", Expect::Anything)];

#[derive(Default)]
pub(crate) struct Resources {
    pub refusals: Refusals,
    pub without_provider: Vec<String>,
    providers: HashMap<String, Option<Arc<Provider>>>,
    dependencies: HashMap<String, Dependency>,
    /// Hashes, because the addresses themselves would be a large part of the memory that a check takes.
    seen: HashSet<(u64, u64)>,
    keys: [RandomState; 2],
}

impl Resources {
    pub fn read(&mut self, stored: Option<Json>, visit: &mut impl FnMut(Object)) {
        for fields in Fields::of_each(stored, "it", &RESOURCE) {
            let [module, mode, type_name, name, _, provider, instances] = fields.values;
            let module = text(module);
            let mode = text(mode);
            let path = module_path(&module);
            let problem = match (fields.problem(), mode.as_str(), &path) {
                (Some(problem), ..) => Some(problem),
                (_, "managed" | "data", Some(_)) => None,
                (_, _, Some(_)) => Some("mode is neither managed nor data"),
                (_, _, None) => Some("module is no module address"),
            };
            let resource = Arc::new(Resource {
                module: path.unwrap_or(module),
                mode: if mode == "data" { Mode::Data } else { Mode::Managed },
                type_name: text(type_name),
                name: text(name),
            });
            if let Some(problem) = problem {
                self.refusals.by_both(|| format!("in the resource {resource}, {problem}"));
            }
            let provider = self.provider(text(provider)).filter(|provider| !provider.has_key());
            for instance in Fields::of_each(instances, "an instance", &INSTANCE) {
                self.object(&resource, provider.as_ref(), &instance).into_iter().for_each(&mut *visit);
            }
        }
    }

    fn provider(&mut self, address: String) -> Option<Arc<Provider>> {
        let known = self.providers.entry(address).or_insert_with_key(|address| Provider::read(address).map(Arc::new));
        self.refusals.is_opentofu |= known.as_ref().is_some_and(|provider| provider.host == "registry.opentofu.org");
        known.clone()
    }

    fn object(
        &mut self,
        resource: &Arc<Resource>,
        shared_provider: Option<&Arc<Provider>>,
        fields: &Fields<13>,
    ) -> Option<Object> {
        let [
            index_key,
            status,
            deposed,
            provider,
            schema_version,
            attributes,
            flat,
            sensitive,
            private,
            dependencies,
            ..,
        ] = fields.values;
        let address = Address { resource: resource.clone(), key: index_key.and_then(key) };
        let about = |problem: &str| format!("in {address}, {problem}");
        for (field, problem) in &fields.wrong {
            match *field {
                "provider" => self.refusals.by_opentofu(|| about(problem)),
                "identity_schema_version" => self.refusals.by_terraform(|| about(problem)),
                _ => self.refusals.by_both(|| about(problem)),
            }
        }
        let own_provider = Some(text(provider)).filter(|named| !named.is_empty()).map(|named| self.provider(named));
        self.refusals.is_opentofu |= shared_provider.is_none() && matches!(own_provider, Some(Some(_)));
        if matches!((&own_provider, shared_provider), (Some(None), _) | (None, None)) {
            self.refusals.by_opentofu(|| about("provider is no provider address"));
        }
        let Some(provider) = own_provider.flatten().or(shared_provider.cloned()) else {
            self.without_provider.extend((resource.mode == Mode::Managed).then(|| address.to_string()));
            return None;
        };
        if let Some(problem) = problem_of(resource, fields) {
            self.refusals.by_both(|| about(problem));
        }
        if resource.mode == Mode::Managed && !is_object_or_null(fields.values[10]) {
            self.refusals.by_terraform(|| about("identity is not an object"));
        }
        let dependencies: Vec<String> =
            dependencies.into_iter().flat_map(Json::items).map(|one| one.string().into()).collect();
        dependencies.iter().for_each(|named| self.check_dependency(named, &address));
        let deposed = Some(text(deposed)).filter(|key| !key.is_empty());
        let [first, second] = self.keys.each_ref().map(|keys| keys.hash_one((&address, &deposed)));
        if !self.seen.insert((first, second)) {
            self.refusals.by_both(|| format!("{address} appears twice"));
        }
        let flat = flat.into_iter().flat_map(Json::members).map(|(name, value)| (name.into(), value.string().into()));
        Some(Object {
            address,
            provider,
            deposed,
            tainted: text(status) == "tainted",
            schema_version: count(schema_version),
            attributes: attributes
                .map_or_else(|| Attributes::Flat(flat.collect()), |json| Attributes::Json(json.text().into())),
            dependencies,
            sensitive: sensitive.filter(|paths| paths.text() != "[]").map(|paths| paths.text().into()),
            private: private.map(|bytes| bytes.text().into()),
        })
    }

    fn check_dependency(&mut self, named: &str, of: &Address) {
        let known = self.dependencies.get(named).copied();
        let verdict = known.unwrap_or_else(|| *self.dependencies.entry(named.into()).or_insert(dependency(named)));
        let reason = || format!("in {of}, dependencies holds something that is no resource address");
        match verdict {
            Dependency::Valid => {}
            Dependency::Invalid => self.refusals.by_both(reason),
            Dependency::OnlyTerraform => self.refusals.by_opentofu(reason),
            Dependency::OnlyOpenTofu => self.refusals.by_terraform(reason),
        }
    }
}

fn key(index_key: Json) -> Option<Key> {
    match index_key.kind() {
        Kind::String => Some(Key::Name(index_key.string().into())),
        // Go reads every number as a float, and drops the fraction.
        Kind::Number => index_key.text().parse::<f64>().ok().filter(|n| n.is_finite()).map(|n| Key::Index(n as i64)),
        _ => None,
    }
}

fn is_object_or_null(value: Option<Json>) -> bool {
    value.is_none_or(|value| matches!(value.kind(), Kind::Object | Kind::Null))
}

fn problem_of(resource: &Resource, fields: &Fields<13>) -> Option<&'static str> {
    let [index_key, status, deposed, _, _, attributes, _, sensitive, private, ..] = fields.values;
    let is_managed = resource.mode == Mode::Managed;
    Some(if index_key.is_some_and(|stored| !stored.is_null() && key(stored).is_none()) {
        "index_key is neither a number nor a string"
    } else if !["", "tainted"].contains(&text(status).as_str()) {
        "status is not tainted"
    } else if ![0, 8].contains(&text(deposed).len()) {
        "deposed is not eight characters long"
    } else if private.is_some_and(|bytes| decode_private(bytes).is_none()) {
        "private is not base64"
    } else if sensitive.is_some_and(|paths| !is_list_of(paths, is_path)) {
        "sensitive_attributes is not a list of paths"
    } else if is_managed && !is_object_or_null(attributes) {
        "attributes is not an object"
    } else if is_managed && resource.type_name.is_empty() {
        "type is missing"
    } else {
        return None;
    })
}

fn is_list_of(list: Json, is_item: impl Fn(Json) -> bool) -> bool {
    matches!(list.kind(), Kind::Array | Kind::Null) && list.items().all(is_item)
}

fn is_path(path: Json) -> bool {
    is_list_of(path, |step| {
        let fields = Fields::read(&mut step.reader(), "a step", &PATH_STEP);
        let [kind, Some(value)] = fields.values else { return false };
        fields.problem().is_none()
            && match text(kind).as_str() {
                "get_attr" => matches!(value.kind(), Kind::String | Kind::Null),
                "index" => fits(value, &Type::Dynamic),
                _ => false,
            }
    })
}
