/** In a reply, the tables that answered. In a request, the tables that its names must still stand for. */
export const TABLE_ID_HEADER = 'hcomd-table-id'

export function parseTableIds(header: string | string[] | undefined): string[] | undefined {
  return header === undefined
    ? header
    : String(header)
        .split(',')
        .map((id) => id.trim())
}
