import { h, navigable, refill, reveal, section } from "../dom";
import { waitFacts, whole } from "../format";
import type { WaitEdge, WaitNode } from "../payload";
import { blocksOf, overlap, size, spansSize } from "../ranges";
import type { Panel, Selection, Store } from "../store";

const STATE_OF_KIND: Record<string, string> = {
  poll: "spinning",
  lock: "spinning",
  loop: "spinning",
  barrier: "at-barrier",
  "warp-sync": "at-warp-sync",
  mbarrier: "at-mbarrier",
  parked: "parked",
  exited: "exited",
  "not-started": "not-started",
  queued: "not-started",
};

/** Waiters come before those they wait for, as far as cycles allow. */
function ordered(nodes: WaitNode[], edges: WaitEdge[]): WaitNode[] {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const seen = new Set<WaitNode>();
  const finished: WaitNode[] = [];
  const visit = (node: WaitNode | undefined): void => {
    if (!node || seen.has(node)) return;
    seen.add(node);
    for (const edge of edges) if (edge.waiter === node.id) visit(byId.get(edge.provider));
    finished.push(node);
  };
  for (const node of [...nodes.filter(({ root }) => root), ...nodes]) visit(node);
  return finished.reverse();
}

/** A column of boxes. An arrow to the next box goes straight down, and any other goes round the side. */
export function waitGraph(store: Store): Panel {
  const { edges, omitted } = store.report.graph;
  const nodes = ordered(store.report.graph.nodes, edges);
  const position = new Map(nodes.map((node, at) => [node.id, at]));
  const picture = navigable(h("div.cd-picture", { role: "group", "aria-label": "Waits" }));
  const scroller = h("div.cd-scroll", {}, picture);
  const links = edges.map(({ waiter, provider, label }) => ({
    from: position.get(waiter) ?? 0,
    to: position.get(provider) ?? 0,
    label,
  }));

  function selectionOf(node: WaitNode): Selection {
    const blocks = blocksOf(node.spans);
    const block = size(blocks) === 1 ? blocks[0]?.[0] : undefined;
    const thread = spansSize(node.spans) === 1 ? node.spans[0]?.[1][0]?.[0] : undefined;
    const where = node.line === null ? { groups: () => false } : store.ofPlace([node.file, node.line]);
    return {
      ...(node.spans.length ? { spans: node.spans, block, thread } : where),
      label: node.who,
      key: `wait ${node.id}`,
    };
  }

  function isSelected(node: WaitNode): boolean {
    if (store.selection?.key === `wait ${node.id}`) return true;
    return store.moment.groups.some((group) => {
      const spans = store.selected(group);
      if (!spans) return false;
      return node.spans.length ? overlap(spans, node.spans).length > 0 : node.line === group.line;
    });
  }

  function isHolder({ spans }: WaitNode): boolean {
    const holders = (store.report.moments.at(-1)?.groups ?? []).filter((group) => group.role === "holder");
    const held = overlap(
      spans,
      holders.flatMap((group) => group.spans),
    );
    return held.length > 0 && spansSize(held) === spansSize(spans);
  }

  function box(node: WaitNode, at: number): HTMLElement {
    const state = STATE_OF_KIND[node.kind];
    return h(
      "div.cd-node",
      {
        role: "button",
        "data-key": node.id,
        "data-root": node.root,
        "aria-pressed": String(isSelected(node)),
        style: `grid-row:${2 * at + 1};--state:${store.look(state ?? "").colour}`,
        onclick: () => store.toggle(selectionOf(node)),
      },
      h(
        "div.cd-who",
        {},
        state && store.swatch(state),
        h("b", {}, node.who),
        node.root && store.roleTag("root"),
        isHolder(node) && store.roleTag("holder"),
        node.line !== null && h("span.cd-faint.cd-right", {}, store.placeName([node.file, node.line])),
      ),
      h("div", {}, node.what),
      h("div.cd-against", {}, ...waitFacts(node).map(([name, value]) => h("span", {}, `${name} `, h("b", {}, value)))),
    );
  }

  /** The labels of the arrows that leave a box. */
  function captions(at: number): HTMLElement {
    const own = links.filter(({ from }) => from === at);
    const down = own.some(({ to }) => to === at + 1);
    const caption = ({ to, label }: (typeof own)[number]) =>
      to === at + 1
        ? h("div", {}, label)
        : h(
            "div.cd-aside",
            {},
            `${to === at ? "itself" : nodes[to]?.who}${label ? `: ${label}` : ""} ${to > at ? "↓" : "↑"}`,
          );
    return h("div.cd-between", { style: `grid-row:${2 * at + 2}`, "data-down": down }, ...own.map(caption));
  }

  /** Short arrows take the inner lanes, so that they cross as little as they can. */
  function detours(): HTMLElement[] {
    const lanes: [number, number][][] = [];
    const sideways = links.filter(({ from, to }) => to !== from + 1);
    return sideways
      .sort((a, b) => Math.abs(a.from - a.to) - Math.abs(b.from - b.to))
      .map(({ from, to }) => {
        const [top, bottom] = [Math.min(from, to), Math.max(from, to)];
        let lane = lanes.findIndex((taken) => taken.every(([first, last]) => last < top || bottom < first));
        if (lane < 0) lane = lanes.push([]) - 1;
        lanes[lane]?.push([top, bottom]);
        const rows = `${2 * top + 1}/${from === to ? 2 * top + 2 : 2 * bottom + 1}`;
        const direction = from === to ? "self" : to < from ? "up" : "down";
        return h("span.cd-detour", { style: `grid-row:${rows};--lane:${Math.min(lane, 7)}`, "data-to": direction });
      });
  }

  const left = omitted > 0 && h("span.cd-faint.cd-right", {}, `${whole(omitted)} more left out`);
  return {
    element: section("graph", "Who waits for whom", [left], scroller),
    update(change) {
      refill(picture, ...nodes.flatMap((node, at) => [box(node, at), captions(at)]), ...detours());
      if (change === "start") reveal(scroller, picture.querySelector("[data-root]"));
      else if (change === "selection" && !picture.matches(":focus-within")) {
        reveal(scroller, picture.querySelector("[aria-pressed=true]"));
      }
    },
  };
}
