//! Stands between Terraform and the AWS provider, answers the reads that need not be made, and passes on all else.
//!
//! Terraform opens one connection for each provider configuration, in each of its steps. They share one process until they
//! are configured, and then each has its own.

use std::collections::{BTreeSet, HashSet};
use std::convert::Infallible;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use rules::plan::cache::EmptyValues;
use serde_json::{Value, json};
use tfstate::codec;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Mutex, OnceCell};
use tokio::task::JoinSet;
use tonic::Status;
use tonic::body::Body;
use tower::ServiceExt;
use warden::ports::Schemas;
use warden::{Error, Result};

use crate::Installed;
use crate::process::{Process, socket_folder};
use crate::schemas::{self, Catalogue, WHO_AM_I};
use crate::trimmed::{BY_TYPE, file_for, trimmed};
use crate::wire::{self, DynamicValue};

/// A flag and a length come before each gRPC message.
const FRAME_HEADER: usize = 5;
/// Each takes about 200 MB.
const MOST_STARTED_AHEAD: usize = 4;
const VALIDATE: &str = "ValidateResourceTypeConfig";
/// A plan is short, so it is worth some memory to collect garbage less often.
pub const GO_SETTING: (&str, &str) = ("GOGC", "400");

/// One read that Terraform has asked for.
pub struct Question<'a> {
    pub type_name: &'a str,

    pub stored: &'a Value,
    /// The provider block, as Terraform evaluated it.
    pub settings: &'a Value,
    /// The account and the region that the configured provider says it is in, if it could say.
    pub place: Option<&'a (String, String)>,
    pub provider_version: &'a str,
}

/// What the plan will ask for.
#[derive(Default)]
pub struct Expected {
    /// Those of the code and the state. `None` if they are not known.
    pub types: Option<BTreeSet<String>>,
    pub provider_blocks: usize,
}

#[async_trait]
pub trait Shortcut: Send + Sync {
    /// Whether any read might be skipped. If not, the provider is asked nothing on our account.
    async fn has_evidence(&self) -> bool;
    async fn expected(&self) -> &Expected;
    /// `None` if the read has to be made.
    async fn skip(&self, question: Question<'_>) -> Option<EmptyValues>;
}

/// Dropping it ends every process that it started.
pub struct Proxy {
    /// One entry of `TF_REATTACH_PROVIDERS`.
    pub reattach: Value,
    _server: JoinSet<()>,
    _socket: tempfile::TempDir,
}

/// What all connections share.
struct Shared {
    installed: Installed,
    catalogue: Catalogue,
    shortcut: Arc<dyn Shortcut>,
    first: Arc<Process>,
    /// Started, and not configured yet.
    spare: Mutex<Vec<Arc<Process>>>,
    /// Every call of a module asks the same.
    valid: Mutex<HashSet<Bytes>>,
}

struct Connection {
    shared: Arc<Shared>,
    configured: OnceCell<Arc<Process>>,
    settings: OnceLock<Value>,
    place: OnceCell<Option<(String, String)>>,
}

async fn launch(installed: &Installed) -> Result<Arc<Process>> {
    // This is the user's own provider in the user's own plan, so it gets their whole environment.
    let environment = [(GO_SETTING.0.into(), GO_SETTING.1.into())].into_iter().chain(std::env::vars_os());
    Process::launch(&installed.binary, environment.collect()).await.map(Arc::new)
}

impl Proxy {
    pub async fn start(installed: Installed, cache: &Path, shortcut: Arc<dyn Shortcut>) -> Result<Self> {
        let (first, catalogue) = futures::try_join!(launch(&installed), Catalogue::load(&installed, cache))?;
        let failed = |error| Error::Invalid(format!("the proxy could not listen: {error}"));
        let folder = socket_folder().map_err(failed)?;
        let socket = folder.path().join("proxy");
        let listener = UnixListener::bind(&socket).map_err(failed)?;
        let reattach = json!({
            "Protocol": "grpc", "ProtocolVersion": first.protocol, "Pid": std::process::id(), "Test": true,
            "Addr": {"Network": "unix", "String": socket},
        });
        let spare = Mutex::new(vec![first.clone()]);
        let shared = Arc::new(Shared { installed, catalogue, shortcut, first, spare, valid: Mutex::default() });
        let mut server = JoinSet::new();
        server.spawn(shared.clone().start_ahead());
        server.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(serve(stream, shared.clone()));
            }
        });
        Ok(Proxy { reattach, _server: server, _socket: folder })
    }
}

impl Shared {
    async fn start_ahead(self: Arc<Self>) {
        for _ in 1..self.shortcut.expected().await.provider_blocks.min(MOST_STARTED_AHEAD) {
            let started = launch(&self.installed).await;
            self.spare.lock().await.extend(started);
        }
    }

    fn needs_no_schema_call(&self) -> bool {
        self.catalogue.wire.capabilities.as_ref().is_some_and(|capabilities| capabilities.schema_optional)
    }

    async fn claim(&self) -> Result<Arc<Process>> {
        let spare = self.spare.lock().await.pop();
        let process = match spare {
            Some(process) => process,
            None => launch(&self.installed).await?,
        };
        if !self.needs_no_schema_call() {
            schemas::fetch(&process).await?;
        }
        Ok(process)
    }
}

async fn serve(stream: UnixStream, shared: Arc<Shared>) {
    let connection =
        Arc::new(Connection { shared, configured: OnceCell::new(), settings: OnceLock::new(), place: OnceCell::new() });
    let service = hyper::service::service_fn(move |request| {
        let connection = connection.clone();
        async move { Ok::<_, Infallible>(connection.answer(request).await.unwrap_or_else(Status::into_http)) }
    });
    let mut http2 = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
    _ = http2.max_concurrent_streams(None).serve_connection(TokioIo::new(stream), service).await;
}

/// A compressed message would have its flag set. Terraform sends none, and one would simply be passed on.
fn message_in(frame: &[u8]) -> &[u8] {
    frame.get(FRAME_HEADER..).filter(|_| frame[0] == 0).unwrap_or_default()
}

impl Connection {
    fn process(&self) -> &Process {
        self.configured.get().unwrap_or(&self.shared.first)
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<Response<Body>, Status> {
        let path = request.uri().path();
        // Others may still need the process.
        if path == "/plugin.GRPCController/Shutdown" {
            return Ok(reply(&[]));
        }
        let mut known = ["ReadResource", "Configure", VALIDATE].into_iter().chain(BY_TYPE.map(|(method, _)| method));
        let Some(method) = known.find(|method| path == self.process().path(method)) else {
            return self.forward(request.map(Body::new)).await;
        };
        let (head, body) = request.into_parts();
        let frame = body.collect().await.map_err(|error| Status::aborted(error.to_string()))?.to_bytes();
        let request = Request::from_parts(head, Body::new(Full::new(frame.clone())));
        match method {
            "Configure" => {
                self.note_settings(message_in(&frame));
                let claimed = self.configured.get_or_try_init(|| self.shared.claim()).await;
                claimed.map_err(|error| Status::unavailable(error.to_string()))?;
            }
            "ReadResource" => {
                if let Some(unchanged) = self.skip(message_in(&frame)).await {
                    return Ok(reply(&unchanged.encode_to_vec()));
                }
            }
            VALIDATE => return self.validate(request, frame).await,
            _ if self.shared.needs_no_schema_call() => return self.schemas(request, method).await,
            _ => {}
        }
        self.forward(request).await
    }

    async fn forward(&self, request: Request<Body>) -> Result<Response<Body>, Status> {
        let sent = self.process().channel.clone().oneshot(request).await;
        sent.map_err(|error| Status::unavailable(format!("the provider has stopped: {error}")))
    }

    /// The provider's one message.
    async fn ask(&self, request: Request<Body>) -> Result<Bytes, Status> {
        let (head, body) = self.forward(request).await?.into_parts();
        let body = body.collect().await?;
        match Status::from_header_map(body.trailers().unwrap_or(&head.headers)) {
            Some(status) if status.code() == tonic::Code::Ok => {
                Ok(Bytes::copy_from_slice(message_in(&body.to_bytes())))
            }
            status => Err(status.unwrap_or_else(|| Status::unavailable("the provider gave no answer"))),
        }
    }

    async fn validate(&self, request: Request<Body>, frame: Bytes) -> Result<Response<Body>, Status> {
        if self.configured.initialized() {
            return self.forward(request).await;
        } else if self.shared.valid.lock().await.contains(&frame) {
            return Ok(reply(&[]));
        }
        let answer = self.ask(request).await?;
        self.shared.valid.lock().await.extend(answer.is_empty().then_some(frame));
        Ok(reply(&answer))
    }

    async fn schemas(&self, request: Request<Body>, method: &str) -> Result<Response<Body>, Status> {
        let maps = BY_TYPE.iter().find(|(name, _)| *name == method).map_or(&[][..], |(_, maps)| maps);
        let types = self.shared.shortcut.expected().await.types.as_ref();
        let file = file_for(&self.shared.catalogue.file, method);
        if let Some(cached) = std::fs::read(&file).ok().and_then(|whole| trimmed(&whole, maps, types)) {
            return Ok(reply(&cached));
        }
        let whole = self.ask(request).await?;
        // Without a cache, the next plan is slower and no less right.
        _ = schemas::save(&file, &whole);
        Ok(reply(trimmed(&whole, maps, types).as_deref().unwrap_or(&whole)))
    }

    fn note_settings(&self, message: &[u8]) -> Option<()> {
        let request = wire::ConfigureRequest::decode(message).ok()?;
        let schema = schemas::decode(&self.shared.catalogue.wire.provider)?;
        self.settings.set(DynamicValue::value(&request.config, &schema.root).ok()?).ok()
    }

    async fn skip(&self, message: &[u8]) -> Option<wire::StateResponse> {
        let request = wire::ReadRequest::decode(message).ok()?;
        let schema = self.shared.catalogue.resource(&request.type_name)?;
        let stored = DynamicValue::value(&request.state, &schema.root).ok()?;
        let settings = self.settings.get();
        let place = self.place.get_or_init(|| async {
            if settings.is_some() && self.shared.shortcut.has_evidence().await { self.ask_place().await } else { None }
        });
        let question = Question {
            type_name: &request.type_name,

            stored: &stored,
            settings: settings.unwrap_or(&Value::Null),
            place: place.await.as_ref(),
            provider_version: self.shared.catalogue.version(),
        };
        let empty_values = self.shared.shortcut.skip(question).await?;
        let state = DynamicValue::packed(codec::patched(&request.state?.msgpack, &schema.root, &empty_values).ok()?);
        Some(wire::StateResponse {
            state,
            diagnostics: Vec::new(),
            private: request.private,
            identity: request.identity,
        })
    }

    /// Profiles, roles and variables all bear on where a provider points, and only the provider knows how.
    async fn ask_place(&self) -> Option<(String, String)> {
        let ask = |type_name: &'static str| async move {
            let schema = schemas::decode(self.shared.catalogue.wire.data_sources.get(type_name)?)?;
            let config = DynamicValue::packed(codec::encode(&json!({}), &schema.root).ok()?);
            let request = wire::DataSourceRequest { type_name: type_name.into(), config };
            let response: wire::StateResponse =
                self.process().call("ReadDataSource", request, Duration::from_secs(20)).await.ok()?;
            let value = DynamicValue::value(&response.state, &schema.root)
                .ok()
                .filter(|_| wire::error_in(&response.diagnostics).is_none())?;
            value["id"].as_str().map(String::from)
        };
        let (account, region) = futures::join!(ask(WHO_AM_I[0]), ask(WHO_AM_I[1]));
        account.zip(region)
    }
}

fn reply(encoded: &[u8]) -> Response<Body> {
    let length = u32::try_from(encoded.len()).unwrap_or(u32::MAX).to_be_bytes();
    let trailers = HeaderMap::from_iter([(Status::GRPC_STATUS, HeaderValue::from_static("0"))]);
    let body =
        Full::new(Bytes::from([&[0][..], &length, encoded].concat())).with_trailers(async { Some(Ok(trailers)) });
    let mut response = Response::new(Body::new(body));
    response.headers_mut().insert(http::header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    response
}
