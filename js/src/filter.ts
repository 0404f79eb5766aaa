// The thread table's filter: the words of `%cuda info`, and plain words that match a state, file or function.

import type { Dim3, Group, Ranges, Span } from "./payload";
import { EVERY, intersection, overlap, union, volume, WARP } from "./ranges";
import type { Store } from "./store";

/** The part of a group that passes, or null. */
export type Filter = (group: Group) => Span[] | null;

const ITEM = String.raw`(?:\([^)]*\)?|[\d,-]+)`;
// Such as "0-3, 8 and 12" or "(0,0,0)-(7,7,0)".
const NUMBERED = new RegExp(
  String.raw`\b(block|program(?:_id)?|thread|warp|lane|line)s?\b\s*((?:${ITEM}(?:\s*(?:and\s+)?(?=[\d(,-]))?)*)`,
  "g",
);
// What the inspector's own labels have between the parts that select.
const FILLERS = ["state", "role", "of", "on", "in", "and", "the", "some", "more"];

/** Throws an Error that says what is wrong with the text. */
export function parseFilter(text: string, store: Store): Filter {
  const { grid, block, chains } = store.report;
  let [blocks, threads, lines] = [EVERY, EVERY, EVERY];
  const rest = text
    .toLowerCase()
    .replace(/^\s*[\d,]+ threads?\b(?:\s*\((?=thread)(.*)\))?/, "$1") // a count, as in "229 threads of blocks 0-3"
    .replace(/\bof [\d,]+ (?:block|program)s\b/, "")
    .replace(/–|, (?:…|\.\.\.), /g, "-")
    .replace(/warp[ -]sync/g, "sync")
    .replace(/\bline\s+(\S+):(?=\d)/g, "$1 line ")
    .replace(NUMBERED, (_, name: string, written: string) => {
      const value = written.replace(/[\s,]+$/, "");
      if (!/\d/.test(value)) return " "; // still being typed
      if (name === "line") lines = [bounds(value)];
      else if (name === "thread") threads = intersection(threads, listOf(value, block));
      else if (name === "warp") threads = intersection(threads, warpThreads(bounds(value)));
      else if (name === "lane") threads = intersection(threads, laneThreads(bounds(value), volume(block)));
      else blocks = listOf(value, grid);
      return " ";
    });
  const words = rest.split(/[\s,]+/).filter((word) => word && !FILLERS.includes(word));

  return (group) => {
    if (lines !== EVERY && !store.places(group).some(([, line]) => intersection(lines, [[line, line]]).length)) {
      return null;
    }
    const names = (chains[group.chain] ?? []).flatMap((frame) => [frame.function, frame.user ? frame.file : ""]);
    const described = [group.state, store.look(group.state).label, group.role, group.file, ...names].join(" ");
    if (!words.every((word) => described.toLowerCase().includes(word))) return null;
    if (blocks === EVERY && threads === EVERY) return group.spans;
    const spans = overlap(group.spans, [[blocks, threads]]);
    return spans.length ? spans : null;
  };
}

function bounds(value: string): [number, number] {
  const match = /^\(?\s*(\d+)\s*(?:-\s*(\d*))?\s*\)?\s*$/.exec(value);
  if (!match) throw new Error(`Cannot read “${value.trim()}”: give a number, or a range such as 0-31.`);
  const [first, last] = [Number(match[1]), Number(match[2] || match[1])];
  return [Math.min(first, last), Math.max(first, last)];
}

/** Items with ", " or "and" between them. One that runs through several values takes in all from its first to its last. */
function listOf(value: string, shape: Dim3): Ranges {
  const items = value.split(/(?:,\s+|\s*and\s+)(?![^(]*\))/).flatMap((item) => {
    const ends =
      item.includes("(") || !item.includes(",") ? item.split(/-(?![^(]*\))/).filter((end) => /\d/.test(end)) : [item];
    const found = ends.flatMap((end) => numbers(end, shape));
    const all = found.flat();
    return ends.length > 1 && all.length ? ([[Math.min(...all), Math.max(...all)]] as Ranges) : found;
  });
  return union(items);
}

/** One value is a linear number or range; two or three are coordinates. */
function numbers(value: string, [x, y, z]: Dim3): Ranges {
  const parts = value.split(",").filter((part) => /\d/.test(part));
  if (parts.length > 3) throw new Error("Give at most three coordinates.");
  const [across = [0, 0], down, deep] = parts.map(bounds);
  if (!down) return [across];
  const [near, far] = deep ?? [0, z - 1];
  const rows: Ranges = [];
  for (let k = near; k <= Math.min(far, z - 1); k++) {
    for (let j = down[0]; j <= Math.min(down[1], y - 1) && across[0] < x; j++) {
      if (rows.length > 100_000) throw new Error("That matches too many separate rows of the grid.");
      const start = (k * y + j) * x;
      rows.push([start + across[0], start + Math.min(across[1], x - 1)]);
    }
  }
  return union(rows);
}

const warpThreads = ([first, last]: [number, number]): Ranges => [[first * WARP, last * WARP + WARP - 1]];

function laneThreads([first, last]: [number, number], threads: number): Ranges {
  const starts = Array.from({ length: first < WARP ? Math.ceil(threads / WARP) : 0 }, (_, warp) => warp * WARP);
  return union(starts.map((start) => [start + first, start + Math.min(last, WARP - 1)]));
}
