import { type Child, h, navigable, refill, reveal, section } from "../dom";
import { type Filter, parseFilter } from "../filter";
import { passes, rough, seconds, whole } from "../format";
import type { Panel, Store } from "../store";
import { groupKey, type Row, RowTree } from "./thread-rows";

interface Column {
  title: string;
  numeric?: true;
  cell(row: Row): Child[];
  order(row: Row): number;
}

export function threadTable(store: Store): Panel {
  const tree = new RowTree(store);
  const states = Object.keys(store.report.looks);
  let filter: Filter = (group) => group.spans;
  let sort: { column: Column; sign: number } | undefined;
  let rows: Row[] = [];

  const allColumns: Column[] = [
    {
      title: "Threads",
      cell: (row) => [twisty(row), row.label],
      order: ({ group: { spans } }) => Math.min(...spans.map(([b, t]) => (b[0]?.[0] ?? 0) * 1024 + (t[0]?.[0] ?? 0))),
    },
    { title: "Count", numeric: true, cell: (row) => [whole(row.count)], order: (row) => row.count },
    {
      title: "State",
      cell: ({ group, level }) => [
        store.swatch(group.state),
        store.look(group.state).label,
        level === 1 && store.roleTag(group.role, group.state),
      ],
      order: ({ group }) => states.indexOf(group.state),
    },
    {
      title: "Line",
      numeric: true,
      cell: ({ group, level }) => {
        const { file, line, inexact } = group;
        const title = inexact && "Inferred, or the last line known";
        const prefix = `${inexact ? "~" : ""}${store.report.sources.length > 1 ? `${file}:` : ""}`;
        const caller = level === 1 && store.places(group)[1];
        return [
          line === undefined
            ? store.look(group.state).live && h("span", { title: "Unknown" }, "?")
            : h("span", { title }, `${prefix}${line}`),
          caller && h("span.cd-faint", { title: `called from ${store.placeName(caller)}` }, ` from ${caller[1]}`),
        ];
      },
      order: ({ group }) => group.line ?? Number.MAX_VALUE,
    },
    { title: "Passes", numeric: true, cell: (row) => [passes(row.passes)], order: (row) => row.passes?.[1] ?? 0 },
    {
      title: "Passes/s",
      numeric: true,
      cell: ({ group, level }) => [level === 1 && !!group.rate && rough(group.rate)],
      order: ({ group }) => group.rate ?? 0,
    },
  ];
  const everyGroup = store.report.moments.flatMap((moment) => moment.groups);
  const unused = [
    !everyGroup.some((group) => group.passes?.[1]) && "Passes",
    !everyGroup.some((group) => group.rate) && "Passes/s",
  ];
  const columns = allColumns.filter((column) => !unused.includes(column.title));

  const heads = columns.map((column) =>
    h(
      column.numeric ? "th.cd-numeric" : "th",
      { role: "columnheader", "data-column": column.title },
      h("button", { onclick: () => sortBy(column) }, column.title),
    ),
  );
  const body = h("tbody", { onkeydown: (event) => foldByKey(event as KeyboardEvent) });
  const table = h(
    "table",
    { role: "treegrid", "aria-label": "Threads" },
    h("thead", {}, h("tr", { role: "row" }, ...heads)),
    body,
  );
  const scroller = h("div.cd-scroll", {}, table);
  const when = h("span.cd-when");
  const message = h("div.cd-message", { role: "status" });
  const input = h("input.cd-filter", {
    type: "search",
    "aria-label": "Filter threads",
    placeholder: `Filter, such as: ${store.report.blockNoun} 3 thread 0-31 line 7`,
    spellcheck: "false",
    oninput: applyFilter,
  }) as HTMLInputElement;
  navigable(body);

  function applyFilter(): void {
    try {
      filter = parseFilter(input.value, store);
      draw();
    } catch (error) {
      message.textContent = (error as Error).message;
    }
  }

  function sortBy(column: Column): void {
    sort = sort?.column !== column ? { column, sign: 1 } : sort.sign > 0 ? { column, sign: -1 } : undefined;
    for (const [at, head] of heads.entries()) {
      const direction = !sort || sort.column !== columns[at] ? "none" : sort.sign > 0 ? "ascending" : "descending";
      head.setAttribute("aria-sort", direction);
    }
    draw();
  }

  function twisty(row: Row): HTMLElement {
    const onclick = (event: Event) => {
      event.stopPropagation();
      fold(row);
    };
    const glyph = tree.open.has(row.key) ? "▾" : "▸";
    return row.children ? h("span.cd-twisty", { onclick, "aria-hidden": true }, glyph) : h("span.cd-twisty");
  }

  function fold(row: Row): void {
    if (!tree.open.delete(row.key)) tree.open.add(row.key);
    draw();
  }

  function foldByKey(event: KeyboardEvent): void {
    const at = rows.findIndex((row) => row.key === (event.target as HTMLElement).dataset.key);
    const row = rows[at];
    if (!row || (event.key !== "ArrowRight" && event.key !== "ArrowLeft")) return;
    event.preventDefault();
    if (row.children && tree.open.has(row.key) === (event.key === "ArrowLeft")) fold(row);
    else if (event.key === "ArrowLeft") {
      const parent = rows.slice(0, at).reduce((last, other, i) => (other.level < row.level ? i : last), at);
      (body.children[parent] as HTMLElement).focus();
    }
  }

  function groupRows(): Row[] {
    const seen = new Map<string, number>();
    const found = store.moment.groups.flatMap((group) => {
      const name = groupKey(group);
      seen.set(name, (seen.get(name) ?? 0) + 1);
      const spans = filter(group);
      return spans ? [tree.groupRow(`${name},${seen.get(name)}`, group, spans)] : [];
    });
    const { column, sign } = sort ?? {};
    return column && sign ? found.sort((a, b) => sign * (column.order(a) - column.order(b))) : found;
  }

  function activate(row: Row): void {
    if (!row.selection) tree.showMore(row);
    if (row.selection) store.toggle({ ...row.selection, key: row.key });
    else draw();
  }

  function draw(openToSelection = false): void {
    const groups = groupRows();
    if (openToSelection) for (const row of groups) tree.openTo(row);
    rows = groups.flatMap((row) => tree.flatten(row));
    const element = (row: Row) =>
      h(
        row.selection ? "tr" : "tr.cd-more",
        {
          role: "row",
          "data-key": row.key,
          "aria-current": row.level === 1 && store.hasFocus(row.group.spans),
          "aria-level": row.level,
          "aria-selected": String(row.selected),
          "aria-expanded": row.children && String(tree.open.has(row.key)),
          style: `--level:${row.level}`,
          onclick: () => activate(row),
        },
        ...columns.map((column) =>
          h(
            column.numeric ? "td.cd-numeric" : "td",
            { role: "gridcell", "data-column": column.title },
            ...column.cell(row),
          ),
        ),
      );
    refill(body, ...rows.map(element));
    message.textContent = rows.length ? "" : "No threads match.";
    when.textContent = store.atEnd ? "" : `at ${seconds(store.moment.time)}`;
  }

  return {
    element: section("threads", "Threads", [when, input], scroller, message),
    update(change) {
      const fromOutside = change === "selection" && !rows.some((row) => row.key === store.selection?.key);
      draw(fromOutside);
      if (change === "start") reveal(scroller, body.querySelector("[aria-current]"));
      if (!fromOutside) return;
      const deepest = Math.max(...rows.map((row) => (row.selected ? row.level : 0)));
      const level = store.selection?.block === undefined ? 1 : deepest;
      reveal(scroller, body.children[rows.findIndex((row) => row.selected && row.level === level)]);
    },
  };
}
