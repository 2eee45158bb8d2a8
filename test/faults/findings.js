// What a soak has found, by kind: how often, and the first example.
const EVIDENCE_CHARACTERS = 1000

export class Findings {
  byKind = {}
  total = 0
  /** Where the run stands, for the examples. */
  moment = 'before the faults'

  add(kind, evidence) {
    if (!this.byKind[kind]) {
      const first = `${this.moment}: ${JSON.stringify(evidence).slice(0, EVIDENCE_CHARACTERS)}`
      this.byKind[kind] = { count: 0, first }
      console.error(`${kind}, ${first}`)
    }
    this.byKind[kind].count++
    this.total++
  }

  get counts() {
    return Object.fromEntries(Object.entries(this.byKind).map(([kind, { count }]) => [kind, count]))
  }
}
