import { type Child, h, refill } from "../dom";
import { passes, plural, rough, seconds, waitFacts, whole } from "../format";
import type { Frame, Group, Span } from "../payload";
import { only, overlap, passesOf, spansSize, WARP } from "../ranges";
import type { Panel, Selection, Store } from "../store";

/** What is selected, or else the thread in focus. One thread or group shows its call chain, counter and wait. */
export function selectionPanel(store: Store): Panel {
  const element = h("div.cd-selection", { role: "group", "aria-label": "Selection", "aria-live": "polite" });

  const field = (name: string, ...content: Child[]) => [h("div.cd-faint", {}, name), h("div", {}, ...content)];

  function frameRow({ file, line, function: name, user }: Frame, depth: number): HTMLElement {
    const text = `#${depth} ${file}:${line}${name ? ` in ${name}` : ""}`;
    return h(user ? "div.cd-frame" : "div.cd-frame.cd-faint", { title: text }, text);
  }

  function callChain(group: Group): Child[] {
    const place = store.places(group)[0];
    const own = place ? [{ file: place[0], line: place[1], function: null, user: true }] : [];
    const known = store.report.chains[group.chain] ?? [];
    const chain = known.length ? known : own;
    const inexact = group.inexact && h("div.cd-faint", {}, "The line is inferred, or the last one known.");
    const rows = chain.map(frameRow);
    // A library's own layers would push the user's line out of view.
    const inner = chain.findIndex(({ user }) => user) - 1;
    if (inner > 1) {
      const summary = h("summary.cd-faint", {}, `${inner} calls deeper in library code`);
      rows.unshift(h("details", {}, summary, ...rows.splice(0, inner)));
    }
    if (chain.length) return field("Call chain", ...rows, inexact);
    return store.look(group.state).live ? field("Line", "unknown") : [];
  }

  function counter(group: Group, { block, thread }: Selection): Child[] {
    const one = block !== undefined && thread !== undefined;
    const bounds = one ? passesOf(group, block, only(thread)) : group.passes;
    const count = passes(bounds, whole);
    const facts = [
      count && `${count} passes${one && bounds?.[0] !== bounds?.[1] ? " (its group’s range)" : ""}`,
      group.rate && `${rough(group.rate)} a second`,
      group.advancing !== undefined && (group.advancing ? "advancing" : "not advancing"),
      group.since !== undefined && `here since ${seconds(group.since)}`,
    ].filter(Boolean);
    return facts.length && store.look(group.state).live ? field("Progress", facts.join(", ")) : [];
  }

  function wait(group: Group, spans: Span[]): Child[] {
    const { nodes, edges } = store.report.graph;
    const here = nodes.filter((node) => node.line === group.line && node.file === group.file);
    const own = nodes.filter((node) => (node.spans.length ? overlap(node.spans, spans).length : here.includes(node)));
    const node = own[0] ?? here.find((node) => overlap(node.spans, group.spans).length) ?? here[0];
    if (!node || !store.atEnd || (group.story && node.kind === "exited")) return [];
    // The graph follows a few threads. Another one's values and providers may differ from theirs.
    if (!own.length) return field("Wait", h("div.cd-faint", {}, `on this line, ${node.who}: ${node.what}`));
    const facts = waitFacts(node).map((fact) => fact.join(" "));
    const against = facts.length > 0 && ` (${facts.join(", ")})`;
    const isPart = spansSize(overlap(node.spans, spans)) < spansSize(spans);
    const providers = edges
      .filter((edge) => edge.waiter === node.id)
      .map((edge) => [nodes.find(({ id }) => id === edge.provider)?.who, edge.label].filter(Boolean).join(": "));
    return field(
      store.look(group.state).live ? "Wait" : "Its part",
      h("div", {}, isPart && `${node.who}: `, node.what, against),
      ...providers.slice(0, 3).map((provider) => h("div.cd-faint", {}, `→ ${provider}`)),
      own.length > 1 && h("div.cd-faint", {}, `and ${plural(own.length - 1, "other wait")}: pick one thread`),
    );
  }

  function content(selection: Selection): Child[] {
    const parts = store.moment.groups.flatMap((group) => {
      const spans = store.selection ? store.selected(group) : overlap(group.spans, selection.spans ?? []);
      return spans && (spans.length || !selection.spans) ? [{ group, spans }] : [];
    });
    const totals = new Map<string, number>();
    for (const { group, spans } of parts) {
      totals.set(group.state, (totals.get(group.state) ?? 0) + (selection.spans ? spansSize(spans) : group.count));
    }
    const { thread } = selection;
    const total = ([state, count]: [string, number]) =>
      h("span", {}, store.swatch(state), thread === undefined && `${whole(count)} `, store.look(state).label);
    const [one] = parts.length === 1 ? parts : [];
    const fields = one
      ? [
          ...(one.group.story ? field("Lock", one.group.story.text) : []),
          ...wait(one.group, one.spans),
          ...counter(one.group, selection),
          ...callChain(one.group),
        ]
      : [];
    return [
      h(
        "div.cd-head",
        {},
        h("b", {}, selection.label),
        thread !== undefined && h("span.cd-faint", {}, `warp ${Math.floor(thread / WARP)}, lane ${thread % WARP}`),
        ...[...totals].map(total),
        one && store.roleTag(one.group.role, one.group.state),
        !parts.length &&
          h(
            "span.cd-faint",
            {},
            selection.places ? "none of this launch’s threads are there" : "no threads recorded here at this time",
          ),
        store.selection
          ? h("button.cd-tag.cd-right", { onclick: () => store.select(null) }, "clear (Esc)")
          : h("span.cd-faint.cd-right", {}, "pick any row, line or cell"),
      ),
      fields.length > 0 && h("div.cd-fields", {}, ...fields),
    ];
  }

  return {
    element,
    update() {
      const selection = store.selection ?? store.focus;
      element.toggleAttribute("data-picked", store.selection !== null);
      refill(element, ...(selection ? content(selection) : []));
    },
  };
}
