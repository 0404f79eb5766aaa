// Elements are built only through `h`, where a string is always text. Nothing parses the report as HTML.

export type Child = Node | string | false | null | undefined;
type Attribute = string | number | boolean | null | undefined | ((event: Event) => void);

/** `selector` is a tag and its classes: "div.row.root". Attributes that are false or absent are left out. */
export function h(selector: string, attributes: Record<string, Attribute> = {}, ...children: Child[]): HTMLElement {
  const [name, ...classes] = selector.split(".");
  const element = document.createElement(name ?? "div");
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "true" : String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

const items = (container: Element): HTMLElement[] => [...container.querySelectorAll<HTMLElement>("[data-key]")];

/** Replaces the content. Among items with a `data-key`, the one that had the focus keeps it, and one takes Tab. */
export function refill(container: HTMLElement, ...children: Child[]): void {
  const active = (container.getRootNode() as Document).activeElement;
  const hadFocus = active instanceof HTMLElement && container.contains(active);
  const previous = container.querySelector<HTMLElement>("[data-key][tabindex='0']")?.dataset.key;
  const key = hadFocus ? active.dataset.key : previous;
  const { scrollTop, scrollLeft } = container;
  container.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
  const all = items(container);
  const stop = all.find((item) => item.dataset.key === key) ?? all[0];
  for (const item of all) item.tabIndex = item === stop ? 0 : -1;
  if (scrollTop || scrollLeft) container.scrollTo(scrollLeft, scrollTop);
  if (!hadFocus) return;
  // What had the focus may be gone, and the keyboard must not fall back to the top of the page.
  if (!stop) container.tabIndex = -1;
  (stop ?? container).focus({ preventScroll: true });
}

export interface Item {
  text: string;
  attributes: Record<string, string> & { "data-key": string };
  onclick(): void;
}

/** Like `refill`, for hundreds of small items. If the keys are the same, it changes only what differs. */
export function repaint(container: HTMLElement, wanted: Item[]): void {
  const keys = items(container).map((item) => item.dataset.key);
  if (String(keys) !== String(wanted.map(({ attributes }) => attributes["data-key"]))) {
    refill(container, ...wanted.map(({ attributes }) => h("span", attributes)));
  }
  for (const [at, { text, attributes, onclick }] of wanted.entries()) {
    const element = container.children[at] as HTMLElement;
    for (const [name, value] of Object.entries(attributes)) {
      if (element.getAttribute(name) !== value) element.setAttribute(name, value);
    }
    if (element.textContent !== text) element.textContent = text;
    element.onclick = onclick;
  }
}

/** The nearest item of the next row down (1) or up (-1). Rows are as laid out, which depends on the width. */
function inNextRow(all: HTMLElement[], at: number, step: number): number {
  const from = all[at]?.getBoundingClientRect();
  let best: { at: number; top: number; distance: number } | undefined;
  for (let next = at + step; from && all[next]; next += step) {
    const { top, left } = all[next]?.getBoundingClientRect() ?? from;
    if (best && top !== best.top) break;
    const distance = Math.abs(left - from.left);
    if (top !== from.top && (!best || distance < best.distance)) best = { at: next, top, distance };
  }
  return best?.at ?? at;
}

/** Arrow keys, Home and End move among the container's items: a column, or a grid. Enter and Space click. */
export function navigable(container: HTMLElement, isGrid = false): HTMLElement {
  container.addEventListener("keydown", (event) => {
    const all = items(container);
    const at = all.indexOf(event.target as HTMLElement);
    if (at < 0 || event.defaultPrevented) return;
    const moves: Record<string, number | undefined> = {
      ...(isGrid && { ArrowLeft: at - 1, ArrowRight: at + 1 }),
      ArrowUp: isGrid ? inNextRow(all, at, -1) : at - 1,
      ArrowDown: isGrid ? inNextRow(all, at, 1) : at + 1,
      Home: 0,
      End: all.length - 1,
    };
    const move = moves[event.key];
    if (event.key === "Enter" || event.key === " ") all[at]?.click();
    else if (move === undefined) return;
    else if (all[move]) {
      for (const item of all) item.tabIndex = item === all[move] ? 0 : -1;
      all[move].focus();
    }
    event.preventDefault();
  });
  return container;
}

/** Scrolls a panel, and never the page, so that the element shows. */
export function reveal(container: HTMLElement, element: Element | null | undefined): void {
  if (!element) return;
  const [outer, inner] = [container.getBoundingClientRect(), element.getBoundingClientRect()];
  const stickyHead = container.querySelector("thead")?.getBoundingClientRect().height ?? 0;
  if (inner.top < outer.top + stickyHead || inner.bottom > outer.bottom + 1) {
    container.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) / 2;
  }
}

export function section(name: string, title: string, tools: Child[], ...content: Child[]): HTMLElement {
  const head = h("div.cd-head", {}, h("span.cd-title", { role: "heading", "aria-level": 3 }, title), ...tools);
  return h(`section.cd-panel.cd-${name}`, { "aria-label": title }, head, ...content);
}
