import { h, navigable, refill, section } from "../dom";
import type { Finding } from "../payload";
import type { Panel, Store } from "../store";

/** What the checks found. Picking one selects its lines. */
export function findingsPanel(store: Store): Panel {
  const { findings, unchecked } = store.report;
  const list = navigable(h("div.cd-scroll", { role: "group", "aria-label": "Findings" }));

  function item({ title, summary, details, places }: Finding, at: number): HTMLElement {
    const key = `finding ${at}`;
    const onclick = () => store.toggle(store.ofPlaces(key, places));
    return h(
      "div.cd-finding",
      { role: "button", "data-key": key, "aria-pressed": String(store.selection?.key === key), onclick },
      h("div", {}, h("b", {}, `${title}: ${summary}`)),
      h("div.cd-facts", {}, ...details.map((fact) => h("div", {}, fact))),
    );
  }

  const hint = h("span.cd-faint", {}, "pick one to see its lines");
  const gaps = unchecked.map((gap) => h("div.cd-message.cd-faint", {}, gap));
  return {
    element: section("findings", "Findings", [hint], list),
    update: () => refill(list, ...findings.map(item), ...gaps),
  };
}
