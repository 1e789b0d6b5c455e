//! Sends each call's span to an OpenTelemetry collector, as a child of its caller's.

use std::{collections::HashMap, env, fmt, time::SystemTime};

use mcpweave::config::Severity;
use opentelemetry::{
    KeyValue,
    propagation::TextMapPropagator,
    trace::{Span, SpanKind, Status, Tracer, TracerProvider},
};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider},
};
use tracing::{Level, Subscriber, field, span};
use tracing_subscriber::{Layer, filter::Targets, layer::Context, registry::LookupSpan};

use crate::output::print_diagnostic;

/// A guard that sends the queued spans when it is dropped.
pub(crate) struct Export(SdkTracerProvider);

impl Drop for Export {
    fn drop(&mut self) {
        let _ = self.0.shutdown();
    }
}

/// Starts exporting spans. Returns `None` unless the standard `OTEL_*` variables name a collector.
pub(crate) fn start<S: Subscriber + for<'a> LookupSpan<'a>>(
    target: &'static str,
) -> Option<(Export, impl Layer<S>)> {
    ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
        .iter()
        .find_map(env::var_os)?;
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build();
    let exporter = exporter
        .map_err(|_| {
            print_diagnostic(
                Severity::Warning,
                "the OTEL_* settings are not valid, so no spans are sent",
            )
        })
        .ok()?;
    let name = env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| "mcpweave".into());
    let resource = Resource::builder().with_service_name(name).build();
    let provider =
        SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource).build();
    let layer = Calls(provider.tracer("mcpweave"))
        .with_filter(Targets::new().with_target(target, Level::DEBUG));
    Some((Export(provider), layer))
}

struct Calls(SdkTracer);

struct Call {
    began: SystemTime,
    fields: HashMap<String, String>,
}

impl field::Visit for Call {
    fn record_str(&mut self, field: &field::Field, value: &str) {
        self.fields.insert(field.name().to_owned(), value.to_owned());
    }

    fn record_debug(&mut self, field: &field::Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Calls {
    fn on_new_span(
        &self,
        attributes: &span::Attributes<'_>,
        id: &span::Id,
        context: Context<'_, S>,
    ) {
        let mut call = Call { began: SystemTime::now(), fields: HashMap::new() };
        attributes.record(&mut call);
        context.span(id).inspect(|span| span.extensions_mut().insert(call));
    }

    fn on_record(&self, id: &span::Id, values: &span::Record<'_>, context: Context<'_, S>) {
        if let Some(span) = context.span(id)
            && let Some(call) = span.extensions_mut().get_mut::<Call>()
        {
            values.record(call);
        }
    }

    fn on_close(&self, id: span::Id, context: Context<'_, S>) {
        let call = context.span(&id).and_then(|span| span.extensions_mut().remove::<Call>());
        let Some(Call { began, mut fields }) = call else { return };
        let parent = TraceContextPropagator::new().extract(&fields);
        fields.remove("traceparent");
        let name = format!("tools/call {}", fields.get("tool").map_or("", String::as_str));
        let failed = fields
            .get("outcome")
            .is_some_and(|it| !matches!(&**it, "ok" | "input_required" | "cancelled"));
        // The fields with dots have the names of OpenTelemetry's conventions already.
        let attributes = fields.into_iter().map(|(name, value)| match name.contains('.') {
            true => KeyValue::new(name, value),
            false => KeyValue::new(format!("mcpweave.{name}"), value),
        });
        let builder = self.0.span_builder(name).with_kind(SpanKind::Server).with_start_time(began);
        let mut span = builder.with_attributes(attributes).start_with_context(&self.0, &parent);
        if failed {
            span.set_status(Status::error(""));
        }
        span.end();
    }
}
