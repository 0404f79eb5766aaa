import { h, navigable, refill } from "../dom";
import type { Payload, Table } from "../payload";
import type { Panel, Store } from "../store";

function row({ headings, numeric }: Table, tag: string, cells: string[], attributes = {}): HTMLElement {
  const cell = (text: string, at: number) =>
    h(numeric.includes(headings[at] ?? "") ? `${tag}.cd-numeric` : tag, {}, text);
  return h("tr", attributes, ...cells.map(cell));
}

function table(data: Table, body = h("tbody", {}, ...data.rows.map((cells) => row(data, "td", cells)))): HTMLElement {
  return h("table", {}, h("thead", {}, row(data, "th", data.headings)), body);
}

/** Picking a row selects the lines that it names. */
function hostTable(store: Store, { title, table: data, places }: Payload["host"][number]): Panel {
  const body = navigable(h("tbody"));
  const pickable = (at: number, own = places[at] ?? [], key = `${title} ${at}`) =>
    own.length > 0 && {
      "data-key": key,
      "aria-selected": String(store.selection?.key === key),
      onclick: () => store.toggle(store.ofPlaces(key, own)),
    };
  const element = table(data, body);
  element.setAttribute("role", "grid");
  return {
    element,
    update: () => refill(body, ...data.rows.map((cells, at) => row(data, "td", cells, pickable(at) || {}))),
  };
}

function fold(title: string, hint: string, content: HTMLElement, open: boolean): HTMLElement {
  return h(
    "details.cd-panel",
    { open },
    h("summary", {}, h("span.cd-title", {}, title), h("span.cd-faint", {}, hint)),
    h("div.cd-scroll", { tabindex: 0, role: "group", "aria-label": title }, content),
  );
}

/** The host's threads and its streams. They go under the source, whose lines they select. */
export function hostPanel(store: Store): Panel {
  const parts = store.report.host.map((each) => ({ ...each, panel: hostTable(store, each) }));
  const folds = parts.map(({ title, table, panel, open }) =>
    fold(title, table.rows[0]?.slice(1, 3).join(", ") ?? "", panel.element, open),
  );
  return {
    element: h("div.cd-run-details", {}, ...folds),
    update(change) {
      if (change !== "moment") for (const { panel } of parts) panel.update(change);
    },
  };
}

/** The launches and the output. They start open when there are no threads to look at. */
export function runDetails(report: Payload): HTMLElement {
  const { rows } = report.launches;
  const open = report.moments.length === 0;
  const output = (title: string, text: string) =>
    text && fold(title, text.trimEnd().split("\n").at(-1)?.slice(0, 80) ?? "", h("div.cd-output", {}, text), open);
  const kernels = [...new Set(rows.map(([kernel]) => kernel))].join(", ");
  return h(
    "div.cd-run-details",
    {},
    rows.length > 0 && fold("Launches", kernels.slice(0, 80), table(report.launches), open),
    output("Output", report.stdout),
    output("Error output", report.stderr),
    h("div.cd-environment.cd-faint", {}, report.environment),
  );
}
