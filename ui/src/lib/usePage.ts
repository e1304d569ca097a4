import { useUrlState } from "./useUrlState";

export interface Page {
  number: number;
  size: number;
  offset: number;
  go: (number: number) => void;
  /** Turns to the page that the item with this index is on. */
  reveal: (index: number) => void;
}

/** The page that the address names; with `total` known, no further than the last. A second list has another `name`. */
export function usePage(size: number, total = Infinity, name = "page"): Page {
  const url = useUrlState();
  const number = Math.max(1, Math.min(parseInt(url.get(name)) || 1, Math.ceil(total / size)));
  return {
    number,
    size,
    offset: (number - 1) * size,
    go: (page) => url.set({ page: url.get("page"), [name]: page }),
    reveal: (index) => url.set({ [name]: Math.floor(index / size) + 1 }, { replace: true }),
  };
}

export function usePageOf<T>(items: T[], size: number): [T[], Page] {
  const page = usePage(size, items.length);
  return [items.slice(page.offset, page.offset + size), page];
}
