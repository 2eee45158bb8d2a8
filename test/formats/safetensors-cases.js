// Files at the edges of the format. The safetensors library refuses the malformed ones, but for a tensor's name twice.
import { withLength } from './vector-files.js'

const entry = (dtype, shape, begin, end, more = '') =>
  `{"dtype":"${dtype}","shape":[${shape}],"data_offsets":[${begin},${end}]${more}}`
const matrix = `"m":${entry('F32', '1,1', 0, 4)}`
const file = (header, dataBytes) => Buffer.concat([withLength(header), Buffer.alloc(dataBytes)])
const beside = (other, dataBytes = 4) => file(`{${matrix},${other}}`, dataBytes)

export const malformed = {
  'an overlap': [beside(`"b":${entry('U8', 4, 2, 6)}`, 6), /end to end/],
  'the same bytes twice': [beside(`"b":${entry('U8', 4, 0, 4)}`), /end to end/],
  'an empty tensor inside another': [beside(`"b":${entry('U8', 0, 2, 2)}`), /end to end/],
  'a hole': [beside(`"b":${entry('U8', 1, 5, 6)}`, 6), /end to end/],
  'a hole at the start': [file(`{"m":${entry('F32', '1,1', 4, 8)}}`, 8), /end to end/],
  'trailing bytes': [file(`{${matrix}}`, 5), /no tensor/],
  'a name twice': [beside(matrix), /twice/],
  'a name twice, once escaped': [beside(matrix.replace('m', '\\u006d')), /twice/],
  'a field twice': [beside(`"b":${entry('U8', 0, 4, 4, ',"dtype":"I8"')}`), /twice/],
  'metadata twice': [beside('"__metadata__":{},"__metadata__":{}'), /twice/],
  'metadata that is not text': [beside('"__metadata__":{"a":1}'), /strings/],
  'an unknown dtype': [beside(`"b":${entry('F128', 0, 4, 4)}`), /dtype "F128"/],
  'a wrong size of a dtype that is not read': [beside(`"b":${entry('F8_E4M3', 3, 4, 6)}`, 6), /takes 3/],
  'half a byte': [beside(`"b":${entry('F4', 1, 4, 5)}`, 5), /takes 0.5/],
  'a shape that overflows': [beside(`"b":${entry('U8', [2 ** 40, 2 ** 40, 0], 4, 4)}`), /takes Infinity/],
  'a size as a float': [beside(`"b":${entry('U8', '0.0', 4, 4)}`), /digits/],
  'an offset with an exponent': [beside(`"b":${entry('U8', 0, '4e0', 4)}`), /digits/],
  'minus zero': [beside(`"b":${entry('U8', '-0', 4, 4)}`), /digits/],
  'half a surrogate pair': [beside(`"\\ud800":${entry('U8', 0, 4, 4)}`), /well-formed/],
  'a byte order mark': [file(`\ufeff{${matrix}}`, 4), /not JSON/],
}

const BYTES_OF_EIGHT = { BOOL: 8, F4: 4, F6_E2M3: 6, F6_E3M2: 6, C64: 64, U16: 16, I64: 64 }
for (const layout of ['E5M2', 'E4M3', 'E8M0', 'E4M3FNUZ', 'E5M2FNUZ']) BYTES_OF_EIGHT[`F8_${layout}`] = 8

export const allowed = {
  ...Object.fromEntries(
    Object.entries(BYTES_OF_EIGHT).map(([dtype, bytes]) => [
      dtype,
      beside(`"b":${entry(dtype, 8, 4, 4 + bytes)}`, 4 + bytes),
    ]),
  ),
  'any order': file(`{"b":${entry('U8', '', 4, 5)},${matrix},"c":${entry('U8', 0, 0, 0)}}`, 5),
  'an unknown field': beside(`"b":${entry('U8', 0, 4, 4, ',"scales":[-0.5,{"a":1e3}]')}`),
  'names that look like syntax': beside(
    `"a\\":[{":${entry('U8', 0, 4, 4)},"__proto__":${entry('U8', 0, 4, 4)}`,
  ),
  'null metadata': beside('"__metadata__":null'),
  'spaces around it': file(` {${matrix}}\n `, 4),
}
