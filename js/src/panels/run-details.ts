import { h } from "../dom";
import type { Payload, Table } from "../payload";

function table({ headings, rows, numeric }: Table): HTMLElement {
  const row = (tag: string, cells: string[]) =>
    h(
      "tr",
      {},
      ...cells.map((cell, at) => h(numeric.includes(headings[at] ?? "") ? `${tag}.cd-numeric` : tag, {}, cell)),
    );
  return h("table", {}, h("thead", {}, row("th", headings)), h("tbody", {}, ...rows.map((r) => row("td", r))));
}

/** The host, the launches and the output. They start open when there are no threads to look at. */
export function runDetails(report: Payload): HTMLElement {
  const { rows } = report.launches;
  const open = report.moments.length === 0;
  const fold = (title: string, hint: string, content: HTMLElement) =>
    h(
      "details.cd-panel",
      { open },
      h("summary", {}, h("span.cd-title", {}, title), h("span.cd-faint", {}, hint)),
      h("div.cd-scroll", { tabindex: 0, role: "group", "aria-label": title }, content),
    );
  const output = (title: string, text: string) =>
    text && fold(title, text.trimEnd().split("\n").at(-1)?.slice(0, 80) ?? "", h("div.cd-output", {}, text));
  const kernels = [...new Set(rows.map(([kernel]) => kernel))].join(", ");
  return h(
    "div.cd-run-details",
    {},
    ...report.host.map((each) => fold(each.title, each.table.rows[0]?.slice(1, 3).join(", ") ?? "", table(each.table))),
    rows.length > 0 && fold("Launches", kernels.slice(0, 80), table(report.launches)),
    output("Output", report.stdout),
    output("Error output", report.stderr),
    h("div.cd-environment.cd-faint", {}, report.environment),
  );
}
