// Helpers for drawing. Whatever comes from a node goes in through textContent,
// so names and errors stay text.

export const $ = (selector, root = document) => root.querySelector(selector);

// fill sets the text of the elements that the selectors find. Text that has not
// changed is left alone, so that a reader's selection survives a refresh.
export function fill(root, texts) {
  for (const [selector, text] of Object.entries(texts)) {
    const element = $(selector, root);
    if (element.textContent !== String(text)) element.textContent = text;
  }
}

export function badge(element, text, tone = text) {
  element.textContent = text;
  element.dataset.tone = tone;
}

// notice shows text in an element, or hides the element if there is none.
export function notice(selector, text) {
  fill(document, { [selector]: text ?? "" });
  $(selector).hidden = !text;
}

// repeat gives parent one copy of a template per item. It reuses the copies it
// made before, so that a click or the focus is not lost to a refresh.
export function repeat(parent, template, items, draw) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  items.forEach((item, i) => {
    draw(parent.children[i] ?? parent.appendChild($(template).content.firstElementChild.cloneNode(true)), item, i);
  });
}

export const count = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
export const percent = new Intl.NumberFormat("en", { style: "percent" }).format;

export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  const value = n / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${Math.floor(seconds % 60)} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
