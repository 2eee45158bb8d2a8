import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import t from 'tap'
import { peerUrlsOf } from '../../dist/src/base/cluster/rank-table/peer-urls.js'
import { readRankTable, requireFitForHccl } from '../../dist/src/base/cluster/rank-table/rank-table.js'

const file = join(t.testdir(), 'table.json')

function read(table) {
  writeFileSync(
    file,
    typeof table === 'string' || Buffer.isBuffer(table) ? table : JSON.stringify(table, null, 2),
  )
  return readRankTable(file)
}

const device = (id, rank) => ({ device_id: `${id}`, device_ip: `192.0.2.${rank + 1}`, rank_id: `${rank}` })
const level = (layer, id, addresses = []) => ({
  net_layer: layer,
  net_instance_id: id,
  rank_addr_list: addresses,
})

// Each form describes the same cluster: devices 4 and 5 of "a", then device 0 of "b".
const EXPECTED = [
  { rank: 0, serverId: 'a', deviceId: 4, localRank: 0 },
  { rank: 1, serverId: 'a', deviceId: 5, localRank: 1 },
  { rank: 2, serverId: 'b', deviceId: 0, localRank: 0 },
]
const forms = {
  '1.0': () => ({
    status: 'completed',
    version: '1.0',
    server_count: '2',
    server_list: [
      { server_id: 'b', host_ip: '2001:db8::2', device: [device(0, 2)] },
      { server_id: 'a', host_ip: '198.51.100.1', device: [device(5, 1), device(4, 0)], unknown: 1 },
    ],
  }),
  1.2: () => ({
    ...forms['1.0'](),
    version: '1.2',
    server_count: undefined,
    super_pod_list: [{ super_pod_id: '0', server_list: [{ server_id: 'a' }, { server_id: 'b' }] }],
  }),
  cloud: () => ({
    status: 'completed',
    group_count: '2',
    group_list: [
      { device_count: '2', instance_list: [{ server_id: 'a', devices: [device(4, 7), device(5, 6)] }] },
      { instance_count: '1', instance_list: [{ server_id: 'b', devices: [device(0, 5)] }] },
    ],
  }),
  lab: () => ({
    status: 'completed',
    group_list: [
      {
        device_num: '3',
        server_num: '2',
        instance_list: EXPECTED.toReversed().map(({ rank, serverId, deviceId }) => ({
          rank_id: `${rank}`,
          server_id: serverId,
          devices: [device(deviceId, rank)],
        })),
      },
    ],
  }),
  '2.0': () => ({
    version: '2.0',
    rank_count: 3,
    rank_list: EXPECTED.map(({ rank, serverId, deviceId }) => ({
      rank_id: rank,
      local_id: deviceId,
      device_id: deviceId,
      level_list: [
        level(0, serverId, [{ addr_type: 'IPV4', addr: '192.0.2.9', ports: ['1/0'] }]),
        level(3, 'all', [
          { addr_type: 'IPV4', addr: `198.51.100.${serverId === 'a' ? 1 : 2}`, ports: ['d2h'] },
        ]),
      ],
    })),
  }),
}

function changed(form, path, value) {
  const table = forms[form]()
  const steps = path.match(/\w+/g)
  steps.slice(0, -1).reduce((parent, step) => parent[step], table)[steps.at(-1)] = value
  return table
}

t.test('every form gives the same ranks', async (t) => {
  for (const [form, make] of Object.entries(forms)) {
    const table = read(make())
    t.hasStrict(table, { form, path: file, ranks: EXPECTED }, form)
    t.same([table.ranks.length, table.warnings], [3, []])
  }
})

t.test('an error gives the JSON path and the cause', async (t) => {
  const cases = [
    ['1.0', '.version', '1.1', /1\.1, for heterogeneous/],
    ['1.0', '.version', '3.0', /not "3.0"/],
    ['1.0', '.version', undefined, /expected "1.0"/],
    ['1.0', '.status', 'initializing', /not "completed"/],
    ['1.0', '.server_count', '3', /says 3, but the table lists 2/],
    ['1.0', '.server_list', [], /at least one/],
    ['1.0', '.server_list[1]', 'a', /an object/],
    ['1.0', '.server_list[1].server_id', 'b', /repeats \$.server_list\[0\].server_id/],
    ['1.0', '.server_list[1].server_id', 'x'.repeat(65), /at most 64/],
    ['1.0', '.server_list[1].server_id', 'a\u200b', /invisible/],
    ['1.0', '.server_list[1].device[1].rank_id', '1', /repeats/],
    ['1.0', '.server_list[0].device[0].rank_id', '3', /gap/],
    ['1.0', '.server_list[0].device[0].rank_id', '-1', /whole number/],
    ['1.0', '.server_list[0].device[0].rank_id', '2.0', /whole number/],
    ['1.0', '.server_list[0].device[0].device_id', undefined, /missing/],
    ['1.0', '.server_list[1].device[1].device_id', '5', /same server/],
    ['1.0', '.server_list[0].device[0].device_port', '65536', /1 to 65535/],
    ['1.2', '.super_pod_list[0].server_list[1].server_id', 'c', /not in \$.server_list/],
    ['cloud', '.group_list[0].device_count', '8', /lists 2 devices/],
    ['lab', '.group_list[0].instance_list[1].rank_id', undefined, /missing/],
    ['2.0', '.rank_count', 4, /lists 3 ranks/],
    ['2.0', '.rank_list[1].level_list', [level(1, 'all')], /no net_layer 0/],
  ]
  for (const [form, path, value, cause] of cases) {
    const { message } = t.throws(() => read(changed(form, path, value)), { message: cause })
    t.match(message, `table.json": $${path}: `)
  }
  const interleaved = forms['1.0']()
  interleaved.server_list[0].device[0].rank_id = '1'
  interleaved.server_list[1].device[0].rank_id = '2'
  t.throws(() => read(interleaved), { message: /device\[0\].rank_id: rank 2 is apart from .* "a"/ })
})

t.test('what only HCCL minds is a warning, and an error under hccl', async (t) => {
  const cases = [
    ['1.0', '.server_list[0].device[0].device_ip', '192.1.*.6'],
    ['1.0', '.server_list[0].device[0].device_ip', '192.0.2.1'],
    ['1.0', '.server_list[0].device[0].device_ip', '2001:db8::9'],
    ['1.0', '.server_list[0].device[0].device_ip', ''],
    ['1.0', '.server_list[0].device[0].rank_id', 2],
    ['1.0', '.status', undefined],
    ['2.0', '.rank_list[0].device_id', '4'],
  ]
  for (const [form, path, value] of cases) {
    const table = read(changed(form, path, value))
    t.hasStrict(table.ranks, EXPECTED)
    t.equal(table.warnings.length, 1)
    t.throws(() => requireFitForHccl(table), { message: `$${path}: ` })
  }
  t.doesNotThrow(() => requireFitForHccl(read(forms['1.0']())))
})

t.test('files as editors save them', async (t) => {
  const text = JSON.stringify(forms['1.0'](), null, 2)
  t.hasStrict(read(`\uFEFF${text.replaceAll('\n', '\r\n')}\r\n`).ranks, EXPECTED)
  t.throws(() => read(Buffer.from(`\uFEFF${text}`, 'utf16le')), { message: /as UTF-8/ })
  t.throws(() => read(text.replace('"1.0",', '"1.0", // form')), {
    message: /line 3, column 21: .*no comments/,
  })
  t.throws(() => read(text.replace('{', '{"status": "x",')), { message: /line 2.*Duplicate key/ })
  t.throws(() => read(''), { message: /line 1, column 1/ })
  t.throws(() => readRankTable(`${file}.absent`), { message: /no such file/ })
})

t.test('any value in any place is read or refused by name', async (t) => {
  const pathsIn = (value, path) =>
    Object.entries(typeof value === 'object' ? value : {}).flatMap(([name, child]) => [
      `${path}.${name}`,
      ...pathsIn(child, `${path}.${name}`),
    ])
  const places = Object.keys(forms).flatMap((form) => pathsIn(forms[form](), '').map((path) => [form, path]))
  const values = fc.oneof(fc.jsonValue(), fc.constant({ toString: 1 }))
  const property = fc.property(fc.constantFrom(...places), values, ([form, path], value) => {
    try {
      return read(changed(form, path, value)).ranks.every(({ rank }, index) => rank === index)
    } catch (error) {
      return error.name === 'StartError' && error.message.includes(': $')
    }
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 1000 }))
})

t.test('peer URLs', async (t) => {
  const urls = (table) =>
    peerUrlsOf(read(table).ranks, { scheme: 'http', firstPort: 7700, soleHost: '127.0.0.1' }).map((url) =>
      url.slice('http://'.length),
    )
  t.same(urls(forms['1.0']()), ['198.51.100.1:7700', '198.51.100.1:7701', '[2001:db8::2]:7700'])
  t.same(urls(forms['2.0']()), ['198.51.100.1:7700', '198.51.100.1:7701', '198.51.100.2:7700'])
  t.equal(urls(changed('1.0', '.server_list[0].host_ip', '198.51.100.1'))[2], '198.51.100.1:7702')
  t.equal(
    urls(changed('1.0', '.server_list[0]', { server_id: '203.0.113.7', device: [device(0, 2)] }))[2],
    '203.0.113.7:7700',
  )
  t.same(urls({ version: '1.0', server_list: [{ server_id: '203.0.113.7', device: [device(0, 0)] }] }), [
    '127.0.0.1:7700',
  ])
  t.throws(() => urls(forms.cloud()), { message: /no host address for server "a".*--peers/ })
})
