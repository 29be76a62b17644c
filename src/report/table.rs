//! The default output: each finding as a compiler shows an error.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Group, Origin, Renderer, Snippet};

use super::{Report, Row};
use crate::model::{Level, printable};

/// Always writes colours; the stream drops them where they are not wanted.
pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let renderer = Renderer::styled();
    for row in &report.rows {
        writeln!(out, "{}\n", renderer.render(&[group(row)]))?;
    }
    if report.instances == 0 && report.errors.is_empty() {
        return writeln!(out, "No AWX resources found.");
    }
    let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    writeln!(
        out,
        "Audited {}: {}, {}.",
        counted(report.instances, "AWX resource"),
        counted(report.count(Level::Deny), "denial"),
        counted(report.count(Level::Warn), "warning"),
    )
}

fn group(Row { instance, finding, location }: &Row) -> Group<'_> {
    let style = if finding.level == Level::Deny {
        annotate_snippets::Level::ERROR
    } else {
        annotate_snippets::Level::WARNING
    };
    let title = style.with_name(finding.level.to_string()).primary_title(&finding.message).id(&finding.rule);
    let label = format!("{} of {}", finding.field, printable(&instance.to_string()));
    match location {
        Some(at) => title.element(
            Snippet::source(&at.excerpt)
                .path(printable(&at.file))
                .line_start(at.line)
                .annotation(AnnotationKind::Primary.span(at.underline.clone()).label(label)),
        ),
        None => title.element(Origin::path(label)),
    }
}
