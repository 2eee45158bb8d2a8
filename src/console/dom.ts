// Every node is made here, from elements and plain strings, so a user's text is never read as markup.
type Child = Node | string | undefined | false

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag)
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value)
  node.append(...children.filter((child) => child !== undefined && child !== false))
  return node
}

function keyOf(node: Node): string | undefined {
  return (node as HTMLElement).dataset?.key
}

/** Makes `parent` hold `wanted`, but keeps the nodes that fit, so a redraw breaks no click, focus or selection. */
export function redraw(parent: Node, wanted: Node[]): void {
  // One with a key stays with it. A move loses the focus, which is given back below.
  const keys = new Set(wanted.map(keyOf))
  for (const child of [...parent.childNodes]) if (keyOf(child) && !keys.has(keyOf(child))) child.remove()
  const focused = document.activeElement
  wanted.forEach((node, index) => {
    const key = keyOf(node)
    const there = parent.childNodes[index] ?? null
    if (key && (!there || keyOf(there) !== key))
      parent.insertBefore(
        [...parent.childNodes].find((child) => keyOf(child) === key) ?? node.cloneNode(),
        there,
      )
    const present = parent.childNodes[index]
    if (!present) parent.appendChild(node)
    else if (present.cloneNode().isEqualNode(node.cloneNode())) redraw(present, [...node.childNodes])
    else present.replaceWith(node)
  })
  while (parent.childNodes.length > wanted.length) parent.lastChild!.remove()
  if (focused !== document.activeElement && focused?.isConnected)
    (focused as HTMLElement).focus({ preventScroll: true })
}

export function quiet(text: string): HTMLElement {
  return element('span', { class: 'quiet' }, text)
}

export function stateBadge(state: string): HTMLElement {
  return element('span', { class: 'state', 'data-state': state }, state)
}

export function bar(label: string, fraction: number): HTMLElement {
  const percent = String(Math.round(100 * Math.min(1, fraction || 0)))
  const filled = element('div', {})
  filled.style.width = `${percent}%`
  return element(
    'div',
    { class: 'bar', role: 'progressbar', 'aria-label': label, 'aria-valuenow': percent },
    filled,
  )
}

/** One cell of a `.per-rank` grid. */
export function rankBar(rank: number, text: string, fraction: number, state?: string): HTMLElement {
  const caption = element('div', { class: 'row quiet' }, quiet(`r${rank}`), text)
  return element('div', state ? { 'data-state': state } : {}, caption, bar(`rank ${rank}`, fraction))
}
