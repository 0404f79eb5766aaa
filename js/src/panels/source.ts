import { h, navigable, refill, reveal, section } from "../dom";
import { plural, whole } from "../format";
import type { Group, Listing } from "../payload";
import { members } from "../ranges";
import type { Panel, Store } from "../store";
import { folds } from "./source-folds";

/** The source, with the threads on each line counted in its margin. */
export function sourcePanel(store: Store): Panel {
  const { sources, cause } = store.report;
  const root = cause?.places[0];
  const tabs = h("span.cd-tabs");
  const body = navigable(h("div.cd-scroll", { role: "group", "aria-label": "Source lines that have threads" }));
  let shown: Listing | undefined;
  // Long files are built once; an update touches only the lines that have threads.
  let rows = new Map<number, HTMLElement>();
  let marked: HTMLElement[] = [];

  function open(listing: Listing): void {
    shown = listing;
    rows = new Map();
    const lines = h("div.cd-lines");
    for (const [number, tokens] of listing.lines) {
      if (rows.size && !rows.has(number - 1))
        lines.append(h("div.cd-gap", {}, h("span"), h("span.cd-number", {}, "⋮")));
      const code = tokens.map(([kind, text]) => (kind ? h(`span.cd-${kind}`, {}, text) : text));
      const indent = Math.min(24, /^ */.exec(tokens[0]?.[1] ?? "")?.[0].length ?? 0);
      const row = h(
        "div.cd-line",
        { "data-line": number, onclick: () => row.dataset.key && store.toggle(store.ofPlace([listing.name, number])) },
        h("span.cd-margin"),
        h("span.cd-number", {}, String(number)),
        h("span.cd-code", { style: `--indent:${indent}` }, ...code, h("span.cd-role")),
      );
      rows.set(number, row);
      lines.append(row);
    }
    foldQuietLines(listing);
    body.replaceChildren(lines);
    const tab = (source: Listing) =>
      h("button.cd-tab", { "aria-pressed": String(source === shown), onclick: () => show(source) }, source.name);
    const hadFocus = tabs.matches(":focus-within");
    refill(tabs, ...(sources.length > 1 ? sources.map(tab) : [h("span.cd-faint", {}, listing.name)]));
    if (hadFocus) tabs.querySelector<HTMLElement>("[aria-pressed=true]")?.focus();
  }

  function foldQuietLines({ name, lines }: Listing): void {
    const groups = store.report.moments.flatMap((moment) => moment.groups);
    const places = [...(cause?.places ?? []), ...groups.flatMap((group) => store.places(group))];
    const wanted = places.filter(([file]) => file === name).map(([, line]) => line);
    for (const fold of folds(lines, wanted)) {
      const inside = [...members([fold])].flatMap((number) => rows.get(number) ?? []);
      for (const row of inside) row.hidden = true;
      const button = h("button.cd-faint", {}, `show ${plural(inside.length, "line")}`);
      const onclick = () => {
        for (const row of inside) row.hidden = !row.hidden;
        button.textContent = `${inside[0]?.hidden ? "show" : "hide"} ${plural(inside.length, "line")}`;
      };
      inside[0]?.before(h("div.cd-gap", { onclick }, h("span"), h("span.cd-number", {}, "⋮"), h("span", {}, button)));
    }
  }

  function show(listing: Listing): void {
    open(listing);
    mark();
    reveal(body, marked[0]);
  }

  function mark(): void {
    const own = new Map<number, Group[]>();
    const selected = new Set<number>();
    const callers = new Map<number, number>();
    for (const group of store.moment.groups) {
      for (const [depth, [file, line]] of store.places(group).entries()) {
        if (file !== shown?.name) continue;
        if (store.selected(group) && !store.selection?.place) selected.add(line);
        if (depth === 0) own.set(line, [...(own.get(line) ?? []), group]);
        else if (store.look(group.state).live) callers.set(line, (callers.get(line) ?? 0) + group.count);
      }
    }
    const [selectedFile, selectedLine] = store.selection?.place ?? [];
    if (selectedFile === shown?.name && selectedLine) selected.add(selectedLine);
    const blamed = (cause?.places ?? []).filter(([file]) => file === shown?.name).map(([, line]) => line);

    const previous = marked;
    marked = [];
    for (const line of new Set([...blamed, ...own.keys(), ...callers.keys(), ...selected])) {
      const row = rows.get(line);
      if (!row) continue;
      const groups = own.get(line) ?? [];
      const isRoot = root?.[0] === shown?.name && root?.[1] === line;
      const behind = groups.length > 0 && groups.every((group) => group.role === "behind");
      const role = isRoot ? "◀ root" : behind ? "waits behind the root" : blamed.includes(line) ? "see the cause" : "";
      row.firstElementChild?.replaceChildren(...counts(groups, callers.get(line)));
      row.querySelector(".cd-role")?.replaceChildren(role);
      row.style.setProperty("--state", groups[0] ? store.look(groups[0].state).colour : "#888");
      row.dataset.key = String(line);
      row.toggleAttribute("data-root", isRoot);
      row.setAttribute("role", "button");
      row.setAttribute("aria-pressed", String(selected.has(line)));
      marked.push(row);
    }
    for (const row of previous.filter((row) => !marked.includes(row))) {
      for (const name of ["data-key", "data-root", "role", "aria-pressed", "tabindex"]) row.removeAttribute(name);
      row.firstElementChild?.replaceChildren();
      row.querySelector(".cd-role")?.replaceChildren();
    }
    const stop = marked.find((row) => row.matches(":focus")) ?? marked[0];
    for (const row of marked) row.tabIndex = row === stop ? 0 : -1;
  }

  function counts(groups: Group[], callers: number | undefined): HTMLElement[] {
    const totals = new Map<string, number>();
    for (const { state, count } of groups) totals.set(state, (totals.get(state) ?? 0) + count);
    if (!totals.size && callers) {
      const title = `${plural(callers, "thread")} inside this call`;
      return [
        h("span.cd-count.cd-faint", { title, role: "img", "aria-label": title }, whole(callers), h("i", {}, "↳")),
      ];
    }
    return [...totals].map(([state, count]) => {
      const title = `${whole(count)} ${store.look(state).label}`;
      return h("span.cd-count", { title, role: "img", "aria-label": title }, whole(count), store.swatch(state));
    });
  }

  return {
    element: section("source", "Source", [tabs], body),
    update(change) {
      const first = store.moment.groups.find((group) => store.selected(group) && group.line !== undefined);
      const wanted = change === "start" ? root : (store.selection?.place ?? (first && store.places(first)[0]));
      const listing = sources.find(({ name }) => name === wanted?.[0]) ?? shown ?? sources[0];
      if (listing && listing !== shown && change !== "moment") open(listing);
      mark();
      if (change === "start") reveal(body, marked[0]);
      else if (change === "selection" && wanted && !body.matches(":focus-within")) reveal(body, rows.get(wanted[1]));
    },
  };
}
