// One person's sheet: as `prepare` read it, with this browser's edits on top.

const BLANK = { decision: null, reason: null, target: null };
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const textOf = (words, [first, last]) => words.slice(first, last + 1).join(" ");

class Sheet {
  constructor(name, data) {
    const read = data.sheets.find((sheet) => sheet.name === name);
    this.name = name;
    this.file = name ? `review-${name}.csv` : "review.csv";
    this.stamp = read?.stamp ?? null;
    this.added = read?.added ?? [];
    this.rows = new Map(read?.rows.map((row) => [row.id, row]));
    this.stimuli = new Map(data.stimuli.map((stimulus) => [stimulus.id, stimulus]));
    this.key = `gazepack review ${location.pathname} ${name}`;
    // By stimulus: its `words`, the verdict `now`, and what it `was` when last read or saved.
    this.edits = new Map();
    this.overruled = 0;
  }

  restore() {
    const stored = JSON.parse(localStorage.getItem(this.key)) ?? { edits: [] };
    this.edits.clear();
    for (const [id, edit] of stored.edits) {
      if (!same(edit.words, this.stimuli.get(id)?.words)) continue;
      this.edits.set(id, stored.stamp === this.stamp ? edit : this.rebased(id, edit));
    }
    if (stored.stamp !== this.stamp) this.store();
  }

  // The study's sheet has changed. An edit lives on only if it is unsaved, and the sheet still
  // says what the edit replaced.
  rebased(id, { words, was, now }) {
    const read = this.asRead(id);
    const merged = { ...read };
    for (const fields of [["decision", "reason"], ["target"]]) {
      if (fields.every((f) => same(was[f], read[f]))) for (const f of fields) merged[f] = now[f];
    }
    if (!same(merged, now)) this.overruled++;
    return { words, was: read, now: merged };
  }

  store() {
    localStorage.setItem(this.key, JSON.stringify({ stamp: this.stamp, edits: [...this.edits] }));
  }

  asRead(id) {
    const { decision, reason, target } = this.rows.get(id) ?? BLANK;
    return { decision, reason, target };
  }

  get(id) {
    return this.edits.get(id)?.now ?? this.asRead(id);
  }

  set(id, change) {
    const was = this.edits.get(id)?.was ?? this.asRead(id);
    const now = { ...this.get(id), ...change };
    this.edits.set(id, { words: this.stimuli.get(id).words, was, now });
    this.store();
  }

  get unsaved() {
    return [...this.edits.values()].filter(({ was, now }) => !same(was, now)).length;
  }

  markSaved() {
    for (const edit of this.edits.values()) edit.was = edit.now;
    this.store();
  }

  csv() {
    const header = ["stimulus_id", "expression", "decision", "reason", "target_word", "target_position"];
    const ids = new Set([...this.stimuli.keys(), ...this.rows.keys()]);
    const rows = [...ids].map((id) => {
      const { expression, words, keys } = this.stimuli.get(id) ?? this.rows.get(id);
      const { decision, reason, target } = this.get(id);
      const position = target && occursTwice(keys, target) ? target[0] + 1 : null;
      const added = this.rows.get(id)?.added ?? this.added.map(() => null);
      return [id, expression, decision, reason, target && textOf(words, target), position, ...added];
    });
    const lines = [[...header, ...this.added], ...rows].map((row) => row.map(cell).join(","));
    // Without the byte-order mark, Excel reads UTF-8 as the local code page.
    return `\ufeff${lines.join("\r\n")}\r\n`;
  }
}

function occursTwice(keys, [first, last]) {
  const wanted = keys.slice(first, last + 1).join("");
  const endsAWord = (from) => keys.some((_, to) => keys.slice(from, to + 1).join("") === wanted);
  return keys.some((key, from) => key && from !== first && endsAWord(from));
}

// Guarded against being run as a formula, as in builders/core/sheets.py.
function cell(value) {
  const text = String(value ?? "").replace(/^('*[=+\-@\t\r])/, "'$1");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
