use rules::alert::Alert;
use rules::estate::Estate;
use rules::overview::{Overview, Undelivered};
use rules::steps::NextStep;
use rules::{Change, Finding, Kind, Location, Severity};
use serde_json::Value;

const HOSTILE: &str = "<!channel> @here <https://evil.example|x> ``` \x1b[31m\u{202e}&";

fn blank() -> Finding {
    Finding::drift(Kind::DriftChanged, Severity::Warning, &Location::s3("b", "k"), "t.n", &[], String::new())
}

fn alert(repeats: usize) -> Alert {
    let text = HOSTILE.repeat(repeats);
    let finding = Finding {
        state: format!("s3://b/{text}"),
        address: Some(text.clone()),
        message: text.clone(),
        changes: vec![Change {
            path: text.clone(),
            before: Value::Null,
            after: text.clone().into(),
            summary: Some(text.clone()),
        }],
        next_steps: vec![NextStep::parse(&format!("Run: echo {text}"))],
        ..blank()
    };
    Alert::new("id".into(), Default::default(), false, vec![finding; 30])
}

#[test]
fn slack_blocks_keep_to_the_limits_and_hold_no_markup() {
    for alert in [alert(1), alert(100)] {
        let message = render::slack(&alert);
        let blocks = message["blocks"].as_array().unwrap();
        assert!(blocks.len() <= 50 && !message["blocks"].to_string().contains("mrkdwn"));
        for block in blocks.iter().filter(|block| block["text"].is_object()) {
            let (text, limit) =
                (block["text"]["text"].as_str().unwrap(), if block["type"] == "header" { 150 } else { 3000 });
            assert!(
                (1..=limit).contains(&text.chars().count())
                    && !text.contains('<')
                    && block["text"]["type"] == "plain_text"
            );
        }
    }
}

#[test]
fn text_that_slack_parses_holds_no_mention_or_link() {
    let (alert, long) = (alert(1), alert(100));
    for text in [
        render::slack(&alert)["text"].to_string(),
        render::slack_plain(&alert).to_string(),
        render::amazon_q(&alert).to_string(),
    ] {
        assert!(["<", "@here", "https://"].iter().all(|live| !text.contains(live)), "{text}");
    }
    assert!(render::amazon_q(&long)["content"]["description"].as_str().unwrap().chars().count() <= 8000);
}

#[test]
fn an_email_has_no_control_characters_and_a_subject_that_sns_takes() {
    let alert = alert(3);
    assert!(!render::email(&alert).contains(['\x1b', '\u{202e}']));
    assert!(
        render::subject(&alert).len() < 100 && render::subject(&alert).bytes().all(|byte| (32..127).contains(&byte))
    );
}

#[test]
fn the_report_escapes_what_it_shows() {
    let open = |finding| rules::overview::Open {
        finding,
        check: rules::finding::Check::Drift,
        since: Default::default(),
        acknowledged: None,
        deferred: None,
        deferred_until: None,
    };
    let findings = alert(1).findings.into_iter().map(open).collect();
    let undelivered = vec![Undelivered { route: HOSTILE.into(), waiting: 1, ..Undelivered::default() }];
    let overview = Overview { findings, undelivered, ..Overview::default() };
    let page = render::page(&overview, &Estate::new(&Default::default(), &Default::default()), &[]).unwrap();
    assert!(page.contains("!channel") && !page.contains("<!channel") && !page.contains("<https"));
}

#[test]
fn amazon_q_gives_a_command_unaltered_or_not_at_all() {
    let steps =
        ["Revert: terraform apply -target=aws_lb_listener.http", "Look: tfwarden history s3://b/k", "Run: x @here"];
    let finding = Finding { next_steps: steps.map(NextStep::parse).into(), ..blank() };
    assert_eq!(
        render::amazon_q(&Alert::new("id".into(), Default::default(), false, vec![finding]))["content"]["nextSteps"],
        serde_json::json!([
            "Revert: `terraform apply -target=aws_lb_listener.http`",
            "Look: `tfwarden history s3://b/k`"
        ])
    );
}

#[test]
fn slack_names_the_states_of_the_findings_that_it_does_not_show() {
    let findings = (0..40).map(|n| Finding { state: format!("s3://b/unit-{}", n / 2), ..blank() }).collect();
    let message = render::slack(&Alert::new("id".into(), Default::default(), true, findings)).to_string();
    assert!((4..20).all(|n| message.contains(&format!("s3://b/unit-{n}: 2 findings"))), "{message}");
}

#[test]
fn markdown_fits_a_comment_and_has_users_text_only_as_code() {
    let mut findings = alert(100).findings;
    findings.push(Finding { severity: Severity::Critical, address: Some("t.worst".into()), ..blank() });
    let text = render::markdown(&rules::Report { findings, ..Default::default() });
    assert!(
        text.len() < 65_536 && text.contains("t.worst") && text.contains("more findings") && !text.contains('\x1b')
    );
    let mut is_code = false;
    for line in text.lines() {
        is_code ^= line.starts_with("````");
        let prose = line.split("````").step_by(2).collect::<String>();
        assert!(is_code || !prose.contains("@here"), "{line}");
    }
}

#[test]
fn no_cell_of_a_csv_is_a_formula() {
    let cells = ["=1+1", " @SUM(A1)", "\t-2", "a;+b", "say \"x\",\ny"].map(String::from);
    assert_eq!(
        render::csv(["a", "b", "c", "d", "e"], [cells]).unwrap(),
        "a,b,c,d,e\n'=1+1,' @SUM(A1),' -2,a;'+b,\"say \"\"x\"\", y\"\n"
    );
}
