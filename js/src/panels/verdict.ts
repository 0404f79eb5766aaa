import { h } from "../dom";
import type { Store } from "../store";

export function verdictPanel(store: Store): HTMLElement {
  const { report } = store;
  const { cause } = report;
  const facts = [...(cause?.details ?? []), ...report.observations];
  const place = cause?.places[0];
  return h(
    "div.cd-verdict",
    { "data-verdict": report.verdict, "data-findings": report.findings.length > 0 },
    h(
      "div.cd-headline",
      {},
      h("span.cd-stamp", {}, report.verdictLabel),
      report.launch && h("span.cd-launch", {}, report.launch),
      h("span.cd-faint", {}, report.circumstances),
    ),
    cause &&
      h(
        "div.cd-cause",
        {},
        h("span.cd-summary", { role: "heading", "aria-level": 2 }, `Cause: ${cause.summary}`),
        h(
          "span.cd-tags",
          {},
          h("span.cd-tag", { "data-certainty": cause.certainty }, cause.certainty),
          h("span.cd-tag", {}, cause.kind),
          place && h("button.cd-tag", { onclick: () => store.select(store.ofPlace(place)) }, store.placeName(place)),
        ),
      ),
    facts.length > 0 && h("div.cd-facts", {}, ...facts.map((fact) => h("div", {}, fact))),
    cause?.fix && h("div.cd-callout.cd-fix", {}, h("b", {}, "Fix"), h("span", {}, cause.fix)),
    ...report.notes.map((note) => h("div.cd-callout.cd-note", {}, h("b", {}, "Note"), h("span", {}, note))),
  );
}
