// The bundle's entry: an anywidget module that also starts by itself in a saved HTML file.

import { h } from "./dom";
import { findingsPanel } from "./panels/findings";
import { gridMap } from "./panels/grid-map";
import { hostPanel, runDetails } from "./panels/run-details";
import { selectionPanel } from "./panels/selection";
import { sourcePanel } from "./panels/source";
import { threadTable } from "./panels/thread-table";
import { timelinePanel } from "./panels/timeline";
import { variablesPanel } from "./panels/variables";
import { verdictPanel } from "./panels/verdict";
import { waitGraph } from "./panels/wait-graph";
import type { Payload } from "./payload";
import { Store } from "./store";

const OWN_KEYS = /^(Arrow|Home$|End$|Enter$| $)/;

function mount(parent: HTMLElement, report: Payload): () => void {
  const store = new Store(report);
  const hasThreads = report.moments.length > 0;
  const source = report.sources.length ? [sourcePanel(store)] : [];
  const graph = report.graph.nodes.length ? [waitGraph(store)] : [];
  const [table, selection, map] = hasThreads ? [threadTable(store), selectionPanel(store), gridMap(store)] : [];
  const timeline = report.tracks.length ? [timelinePanel(store)] : [];
  if (selection) table?.element.append(selection.element);
  const findings = report.findings.length ? [findingsPanel(store)] : [];
  const host = report.host.length ? [hostPanel(store)] : [];
  const rows = [findings, [...source, ...graph], host, [table, map], timeline]
    .map((row) => row.filter((panel) => panel !== undefined))
    .filter((row) => row.length);
  // The selection comes first: it takes room from the table, which then scrolls.
  store.panels = [...(selection ? [selection] : []), ...rows.flat()];

  const root = h(
    "div.cudadbg.tex2jax_ignore.mathjax_ignore",
    // JupyterLab would take the arrow keys to move between cells.
    { role: "region", "aria-label": "cudadbg inspector", "data-lm-suppress-shortcuts": true },
    verdictPanel(store),
    ...rows.map((row) => h("div.cd-row", {}, ...row.map((panel) => panel.element))),
    variablesPanel(report.variables),
    runDetails(report),
  );
  root.addEventListener("keydown", (event) => {
    if (event.key === "Escape") store.select(null);
    if (OWN_KEYS.test(event.key)) event.stopPropagation();
  });
  parent.append(root);
  store.notify("start");

  // A widget is drawn before it is attached, and only then can its panels scroll to the root.
  const attached = new ResizeObserver(() => {
    if (!root.offsetHeight) return;
    attached.disconnect();
    store.notify("start");
  });
  if (!root.offsetHeight) attached.observe(root);
  return () => attached.disconnect();
}

function render({ model, el }: { model: { get(name: string): string }; el: HTMLElement }): () => void {
  const stop = mount(el, JSON.parse(model.get("payload")));
  const hider = h("style", {}, `.${CSS.escape(model.get("hides"))}{display:none}`);
  el.append(hider);
  return () => {
    stop();
    el.replaceChildren();
  };
}

const page = document.getElementById("cudadbg-page");
const payload = document.getElementById("cudadbg-payload")?.textContent;
if (page && payload) {
  page.replaceChildren();
  mount(page, JSON.parse(payload));
}

export default { render };
