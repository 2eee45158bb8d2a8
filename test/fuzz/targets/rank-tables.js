// A rank table that is taken numbers its ranks from 0, and gives each a server.
import assert from 'node:assert/strict'
import { readRankTable } from '../../../dist/src/base/cluster/rank-table/rank-table.js'
import { save } from '../../formats/vector-files.js'
import { mutateJson, pick } from '../mutate.js'
import { isTaken } from '../refusals.js'

const device = (rank) => ({ device_id: `${rank}`, device_ip: `192.0.2.${rank + 1}`, rank_id: `${rank}` })
const SERVERS = [
  { server_id: 'a', host_ip: '198.51.100.1', device: [device(0), device(1)] },
  { server_id: 'b', host_ip: '2001:db8::2', device: [device(2)] },
]
const level = (layer, id) => ({ net_layer: layer, net_instance_id: id, rank_addr_list: [] })
const TABLES = [
  { status: 'completed', version: '1.0', server_count: '2', server_list: SERVERS },
  {
    status: 'completed',
    version: '1.2',
    server_list: SERVERS,
    super_pod_list: [{ super_pod_id: '0', server_list: [{ server_id: 'a' }, { server_id: 'b' }] }],
  },
  {
    status: 'completed',
    group_count: '1',
    group_list: [
      {
        instance_count: '1',
        device_count: '1',
        instance_list: [{ server_id: 'a', pod_name: 'p', devices: [device(0)] }],
      },
    ],
  },
  {
    version: '2.0',
    rank_count: 2,
    rank_list: [0, 1].map((at) => ({
      rank_id: at,
      local_id: at,
      device_id: at,
      level_list: [level(0, 'a')],
    })),
  },
]

export function rankTables() {
  for (const table of TABLES) readRankTable(save(JSON.stringify(table), 'ranks'))
  return (random, show) =>
    isTaken(['StartError'], () => {
      const { ranks } = readRankTable(save(show(mutateJson(random, pick(random, TABLES))), 'ranks'))
      assert.ok(
        ranks.length > 0 &&
          ranks.every(({ rank, serverId }, at) => rank === at && typeof serverId === 'string'),
      )
    })
}
