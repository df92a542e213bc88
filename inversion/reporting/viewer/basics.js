// Making elements, and loading resources from the page itself or from its server.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

// Strings among the children become text, and never markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

// Seconds, or from a minute on, minutes:seconds.
function clockTime(seconds, decimals = 2) {
  const rounded = Number(seconds.toFixed(decimals));
  if (rounded < 60) return rounded.toFixed(decimals);
  return `${Math.floor(rounded / 60)}:${(rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0")}`;
}

const isOffline = byId("data/catalogue") !== null;

// Resolves to a Response.
async function load(path) {
  if (isOffline) {
    const packed = atob(byId(`data/${path}`).textContent);
    const bytes = new Uint8Array(packed.length).map((_, index) => packed.charCodeAt(index));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
  }
  const response = await fetch(path).catch(() => {
    throw new Error("The server does not answer. Run `inversion view` again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const loadJson = async (path) => (await load(path)).json();

function complain(error) {
  setText(byId("problem"), error.message);
}

// A Map that keeps only the entries that were used last.
class RecentMap extends Map {
  constructor(capacity) {
    super();
    this.capacity = capacity;
  }

  obtain(key, make) {
    const value = this.has(key) ? this.get(key) : make();
    this.delete(key);
    this.set(key, value);
    if (this.size > this.capacity) this.delete(this.keys().next().value);
    return value;
  }
}
