import { h } from "../dom";
import type { Payload } from "../payload";

/** The program's launches and its output. They start open when there are no threads to look at. */
export function runDetails(report: Payload): HTMLElement {
  const { headings, rows, numeric } = report.launches;
  const open = report.moments.length === 0;
  const row = (tag: string, cells: string[]) =>
    h(
      "tr",
      {},
      ...cells.map((cell, at) => h(numeric.includes(headings[at] ?? "") ? `${tag}.cd-numeric` : tag, {}, cell)),
    );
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
  const table = h("table", {}, h("thead", {}, row("th", headings)), h("tbody", {}, ...rows.map((r) => row("td", r))));
  return h(
    "div.cd-run-details",
    {},
    rows.length > 0 && fold("Launches", kernels.slice(0, 80), table),
    output("Output", report.stdout),
    output("Error output", report.stderr),
    h("div.cd-environment.cd-faint", {}, report.environment),
  );
}
