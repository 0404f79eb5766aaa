import type { Dim3, Ranges, WaitNode } from "./payload";
import { coordinates } from "./ranges";

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export const whole = (value: number): string => grouped.format(value);
export const plural = (count: number, noun: string): string => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

const UNITS = [
  [1e12, "T"],
  [1e9, "G"],
  [1e6, "M"],
] as const;

export function rough(value: number): string {
  for (const [scale, unit] of UNITS) if (value >= scale) return `${(value / scale).toFixed(1)} ${unit}`;
  if (value >= 1e4) return `${(value / 1e3).toFixed(0)} k`;
  return value >= 10 || Number.isInteger(value) ? whole(value) : value.toPrecision(2);
}

export function seconds(time: number): string {
  if (time < 0.01) return `${Number((time * 1000).toFixed(1))} ms`;
  if (time < 0.9995) return `${(time * 1000).toFixed(0)} ms`;
  if (time < 120) return `${time.toFixed(time < 10 ? 2 : 1)} s`;
  return `${whole(Math.floor(time / 60))} min ${Math.floor(time % 60)} s`;
}

export function passes(bounds: [number, number] | undefined, format = rough): string {
  if (!bounds?.[1]) return "";
  const [least, most] = bounds.map(format);
  return least === most ? `${most}` : `${least}–${most}`;
}

/** Expected against actual, less what the wait's own sentence already says. */
export function waitFacts({ what, expected, actual }: WaitNode): [name: string, value: string][] {
  const facts: [string, string][] = expected && !what.includes(expected) ? [["expected", expected]] : [];
  return actual ? [...facts, ["actual", actual]] : facts;
}

/** A block's or thread's number; in a shape of several dimensions, its coordinates. */
export const index = (value: number, shape: Dim3): string =>
  shape[1] * shape[2] === 1 ? String(value) : `(${coordinates(value, shape).join(",")})`;

/** Such as "blocks 0–3, 8, …, 40". */
export function listed(noun: string, ranges: Ranges, shape: Dim3): string {
  const run = ([first, last]: [number, number]) =>
    first === last ? index(first, shape) : `${index(first, shape)}–${index(last, shape)}`;
  const runs =
    ranges.length > 3 ? [...ranges.slice(0, 2).map(run), "…", ...ranges.slice(-1).map(run)] : ranges.map(run);
  const single = ranges.length === 1 && ranges[0]?.[0] === ranges[0]?.[1];
  return `${noun}${single ? "" : "s"} ${runs.join(", ")}`;
}
