import { h, section } from "../dom";

/** A thread whose variables the report keeps. `cudadbg/_views/html/variables.py` builds it. */
export interface KeptThread {
  label: string;
  calls: { label: string; variables: [name: string, type: string, text: string][] }[];
}

export function variablesPanel(threads: KeptThread[]): HTMLElement | false {
  const options = threads.map(({ label }) => h("option", {}, label));
  const chooser = h("select", { "aria-label": "Variables of thread" }, ...options) as HTMLSelectElement;
  const body = h("div.cd-scroll", { tabindex: 0, role: "group", "aria-label": "Variables" });
  const show = () =>
    body.replaceChildren(
      ...(threads[chooser.selectedIndex]?.calls ?? []).flatMap(({ label, variables }) => [
        h("div.cd-head.cd-frame", {}, label),
        h(
          "div.cd-fields",
          {},
          ...variables.flatMap(([name, type, text]) => [h("b", { title: type }, name), h("span", {}, text)]),
        ),
      ]),
    );
  chooser.addEventListener("change", show);
  show();
  return threads.length > 0 && section("variables", "Variables", [chooser], body);
}
