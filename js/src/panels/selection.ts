import { type Child, h, refill } from "../dom";
import { capitalised, passes, plural, rough, seconds, whole } from "../format";
import type { Frame, Group } from "../payload";
import { only, overlap, passesOf, spansSize, WARP } from "../ranges";
import type { Panel, Store } from "../store";

/** What is selected. For one thread, or one group: its call chain, its counter and what it waits for. */
export function selectionPanel(store: Store): Panel {
  const element = h("section.cd-panel.cd-selection", { "aria-label": "Selection", "aria-live": "polite" });

  const field = (name: string, ...content: Child[]) => h("div.cd-field", {}, h("div.cd-faint", {}, name), ...content);

  function frameRow({ file, line, function: name, user }: Frame, depth: number): HTMLElement {
    const text = `#${depth} ${name ? `${name} at ` : ""}${file}:${line}`;
    return h(user ? "div.cd-frame" : "div.cd-frame.cd-faint", { title: text }, text);
  }

  function counter(group: Group): Child {
    const { block, thread } = store.selection ?? {};
    const one = block !== undefined && thread !== undefined;
    const bounds = one ? passesOf(group, block, only(thread)) : group.passes;
    const count = passes(bounds, whole);
    const ofGroup = one && bounds?.[0] !== bounds?.[1] ? " (its group’s range)" : "";
    const advancing = group.advancing === undefined ? "" : group.advancing ? "advancing" : "not advancing";
    const facts = [
      count && `${count} passes${ofGroup}`,
      [advancing, group.rate && `${rough(group.rate)} passes/s`].filter(Boolean).join(", "),
      group.since !== undefined && `here since ${seconds(group.since)}`,
    ].filter((fact) => fact);
    return facts.length > 0 && field("Progress", ...facts.map((fact) => h("div", {}, fact)));
  }

  function waits(group: Group): Child {
    const { nodes, edges } = store.report.graph;
    const spans = store.selected(group) ?? [];
    const own = nodes.filter((node) =>
      node.spans.length ? overlap(node.spans, spans).length : node.line === group.line && node.file === group.file,
    );
    const [node] = own;
    if (!node || !store.atEnd) return null;
    const providers = edges
      .filter((edge) => edge.waiter === node.id)
      .map((edge) => [nodes.find(({ id }) => id === edge.provider)?.who, edge.label].filter(Boolean).join(": "));
    return field(
      store.look(group.state).live ? "Waits for" : "Its part",
      h("div", {}, node.what),
      (node.expected ?? node.actual) && h("div", {}, `expected ${node.expected ?? "?"}, actual ${node.actual ?? "?"}`),
      ...providers.slice(0, 3).map((provider) => h("div.cd-faint", {}, `→ ${provider}`)),
      own.length > 1 && h("div.cd-faint", {}, `and ${plural(own.length - 1, "other wait")}: pick one thread`),
    );
  }

  function details(group: Group): Child[] {
    const place = store.places(group)[0];
    const own = place ? [{ file: place[0], line: place[1], function: null, user: true }] : [];
    const known = store.report.chains[group.chain] ?? [];
    const chain = known.length ? known : own;
    const inexact = group.inexact && h("div.cd-faint", {}, "The line is inferred, or the last one known.");
    return [chain.length > 0 && field("Call chain", ...chain.map(frameRow), inexact), counter(group), waits(group)];
  }

  return {
    element,
    update() {
      const { selection } = store;
      if (!selection) {
        const hint = "Pick a line, a row, a cell or a box to see it everywhere. A thread shows its call chain here.";
        refill(element, h("div.cd-head.cd-faint", {}, hint));
        return;
      }
      const groups = store.moment.groups.filter((group) => store.selected(group));
      const totals = new Map<string, number>();
      for (const group of groups) {
        const count = selection.spans ? spansSize(store.selected(group) ?? []) : group.count;
        totals.set(group.state, (totals.get(group.state) ?? 0) + count);
      }
      const { thread } = selection;
      const total = ([state, count]: [string, number]) =>
        h(
          "span",
          {},
          store.swatch(state),
          `${thread === undefined ? `${whole(count)} ` : ""}${store.look(state).label}`,
        );
      const fields = groups.length === 1 && groups[0] ? details(groups[0]).filter(Boolean) : [];
      refill(
        element,
        h(
          "div.cd-head",
          {},
          h("b", {}, capitalised(selection.label)),
          thread !== undefined && h("span.cd-faint", {}, `warp ${Math.floor(thread / WARP)}, lane ${thread % WARP}`),
          ...[...totals].map(total),
          !groups.length && h("span.cd-faint", {}, "no threads recorded here at this time"),
          h("button.cd-tag.cd-right", { onclick: () => store.select(null) }, "clear (Esc)"),
        ),
        fields.length > 0 && h("div.cd-fields", {}, ...fields),
      );
    },
  };
}
