// Finding a word or a phrase in the labels of every recording.

const HITS_AT_ONCE = 100;
const CONTEXT_WORDS = 2;

// Case, punctuation and an aligner's mark of a variant, as in "the(2)", make no difference.
function plainWords(text) {
  const plain = text
    .normalize("NFC")
    .toLowerCase()
    .replaceAll("’", "'")
    .replace(/\(\d+\)/g, "");
  return plain.match(/[\p{L}\p{M}\p{N}*]+(?:'[\p{L}\p{M}*]+)*/gu) ?? [];
}

// The first and last interval of each place where the patterns match consecutive words.
function* matchesIn(tier, patterns) {
  tier.words ??= tier.intervals.flatMap(([, , text], index) => plainWords(text).map((word) => ({ word, index })));
  const { words } = tier;
  for (let first = 0; first + patterns.length <= words.length; first++) {
    if (patterns.every((pattern, step) => pattern.test(words[first + step].word))) {
      yield [words[first].index, words[first + patterns.length - 1].index];
    }
  }
}

class WordSearch {
  constructor(catalogue, openHit) {
    Object.assign(this, { catalogue, openHit });
    this.lists = [];
    byId("search").addEventListener("submit", (event) => {
      event.preventDefault();
      this.find(byId("word").value).catch(complain);
    });
  }

  // The lists come one by one, so that the first hits are shown while a large folder is still being read.
  async find(query) {
    const patterns = plainWords(query).map((word) => new RegExp(`^${word.replace(/\*+/g, ".*")}$`, "u"));
    const hits = (this.hits = []);
    const { wordLists } = this.catalogue;
    let hasLabels = false;
    this.limit = HITS_AT_ONCE;
    byId("hits").replaceChildren();
    setText(byId("found"), patterns.length ? "Searching…" : "");
    for (let number = 0; number < wordLists && patterns.length; number++) {
      this.lists[number] ??= (await loadJson(`words/${number}`)).map(([row, intervals]) => ({ row, intervals }));
      if (this.hits !== hits) return;
      for (const tier of this.lists[number]) {
        hasLabels = true;
        for (const [first, last] of matchesIn(tier, patterns)) hits.push({ tier, first, last });
      }
      const isDone = number + 1 === wordLists;
      const count = `${hits.length} found${isDone ? "." : ` in the first ${Math.floor((100 * (number + 1)) / wordLists)}%…`}`;
      setText(byId("found"), isDone && !hasLabels ? "These recordings have no word labels to search." : count);
      this.list();
    }
  }

  list() {
    const list = byId("hits");
    list.querySelector(".more")?.remove();
    const added = this.hits.slice(list.children.length, this.limit).map((hit) => this.item(hit));
    list.append(...added);
    if (this.hits.length > this.limit) {
      const onclick = () => {
        this.limit += HITS_AT_ONCE;
        this.list()[0].firstChild.focus();
      };
      list.append(element("li", { className: "more" }, element("button", { onclick }, "Show more")));
    }
    return added;
  }

  item({ tier: { row, intervals }, first, last }) {
    const said = (from, to) =>
      intervals
        .slice(Math.max(from, 0), to)
        .map(([, , text]) => text)
        .join(" ");
    const span = [intervals[first][0], intervals[last][1]];
    const button = element(
      "button",
      {},
      `${said(first - CONTEXT_WORDS, first)} `,
      element("b", {}, said(first, last + 1)),
      ` ${said(last + 1, last + 1 + CONTEXT_WORDS)}`,
      element("small", {}, `${this.catalogue.names[row]} at ${clockTime(span[0])}`),
    );
    button.addEventListener("click", () => {
      byId("hits").querySelector("[aria-current]")?.removeAttribute("aria-current");
      button.setAttribute("aria-current", "true");
      this.openHit(row, span);
    });
    return element("li", {}, button);
  }
}
