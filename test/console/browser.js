import { spawnSync } from 'node:child_process'
import { chromium } from 'playwright-core'
import { until } from '../support/processes.js'

const chromiumPath =
  process.env.CHROMIUM ?? spawnSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).stdout.trim()

/** The page gains `troubles`: script errors, breaches of its policy, and requests to anywhere but `origin`. */
export async function openPage(t, origin, options) {
  const browser = await chromium.launch({ executablePath: chromiumPath })
  t.teardown(() => browser.close())
  const page = await browser.newPage({ viewport: { width: 1240, height: 800 }, ...options })
  page.troubles = []
  page.on('pageerror', (error) => page.troubles.push(error.message))
  page.on(
    'console',
    (message) => /Content.Security.Policy/i.test(message.text()) && page.troubles.push(message.text()),
  )
  page.on('request', (request) => request.url().startsWith(`${origin}/`) || page.troubles.push(request.url()))
  /** Waits for the text to match. */
  page.shows = async (t, selector, pattern) => {
    const text = () => page.locator(selector).innerText()
    await until(`${selector} to show ${pattern}`, async () => pattern.test(await text())).catch(() => {})
    t.match(await text(), pattern)
  }
  page.submit = async (selector, text, button) => {
    await page.fill(selector, text)
    await page.getByRole('button', { name: button }).click()
  }
  return page
}
