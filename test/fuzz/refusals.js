/** Gives true if `parse` ends well, and false if it throws an error with one of `kinds` as its code or name. */
export async function isTaken(kinds, parse) {
  try {
    await parse()
    return true
  } catch (error) {
    if (kinds.includes(error.code) || kinds.includes(error.name)) return false
    throw error
  }
}
