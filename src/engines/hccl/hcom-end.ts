import type { Landing, Offer } from './landing.js'

/** One rank's steps in setting Hcom up. Every rank of the table takes each step at the same time. */
export interface HcomEnd {
  open(): Promise<Offer>
  /** Reads the canary of each peer in this rank's plane. */
  prove(offers: [peer: number, Offer][]): Promise<void>
  close(): Promise<void>
}

export function hcomEnd(landing: Landing, rankTable: string): HcomEnd {
  return {
    open: async () => landing.offer(await landing.paths.openHcom(rankTable)),
    async prove(offers) {
      for (const [peer, offer] of offers) await landing.prove('hcom', peer, offer)
    },
    close: () => landing.paths.closeHcom(),
  }
}
