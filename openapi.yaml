openapi: 3.1.0
info:
  title: hcomd
  version: 0.1.0
  description: Embedding tables, remote memory and collectives. Any rank answers
    for the whole cluster.
  license:
    name: Apache-2.0
    identifier: Apache-2.0
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
  responses:
    Problem:
      description: An error
      content:
        application/problem+json:
          schema:
            type: object
            required:
              - status
              - title
              - code
              - detail
              - retryable
            properties:
              status:
                type: integer
              title:
                type: string
              code:
                enum:
                  - INVALID_REQUEST
                  - OUT_OF_RANGE
                  - UNAUTHORIZED
                  - FORBIDDEN
                  - NOT_FOUND
                  - KEY_NOT_FOUND
                  - CONFLICT
                  - MISMATCH
                  - CANCELLED
                  - DATA_LOST
                  - TOO_LARGE
                  - UNSUPPORTED_MEDIA_TYPE
                  - UNSUPPORTED
                  - BUSY
                  - INTERNAL
                  - ENGINE_ERROR
                  - RANK_UNAVAILABLE
                  - TIMEOUT
                  - OUT_OF_MEMORY
                  - DISK_FULL
              detail:
                type: string
                description: The cause and the remedy, for people
              retryable:
                type: boolean
              ranks:
                type: array
                items:
                  type: integer
                description: The ranks at fault
              jobId:
                type: string
              outcome:
                enum:
                  - none
                  - partial
                  - unknown
                description: How much of a write landed
              hcclResult:
                type: integer
            description: An error
  schemas: {}
paths:
  /healthz:
    get:
      operationId: getHealth
      summary: Whether the process is alive
      tags:
        - Cluster
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - status
                properties:
                  status:
                    type: string
        default:
          $ref: "#/components/responses/Problem"
  /readyz:
    get:
      operationId: getReadiness
      summary: Whether this rank has restored its data and joined
      tags:
        - Cluster
      description: It stays ready if a peer dies.
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - status
                properties:
                  status:
                    type: string
        default:
          $ref: "#/components/responses/Problem"
  /v1/cluster:
    get:
      operationId: getCluster
      summary: The ranks, as this rank sees them
      tags:
        - Cluster
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - rank
                  - worldSize
                  - engine
                  - ranks
                properties:
                  rank:
                    type: integer
                    description: The rank that answered
                  worldSize:
                    type: integer
                  engine:
                    type: string
                  ranks:
                    type: array
                    items:
                      type: object
                      required:
                        - rank
                        - url
                        - serverId
                        - link
                        - state
                      properties:
                        rank:
                          type: integer
                        url:
                          type: string
                        serverId:
                          anyOf:
                            - type: string
                            - type: "null"
                          description: Null until the rank has been met
                        link:
                          anyOf:
                            - enum:
                                - self
                                - shm
                                - ucx
                            - type: "null"
                        state:
                          enum:
                            - starting
                            - up
                            - down
                        reason:
                          type: string
                          description: Why it is down
                        memory:
                          type: object
                          required:
                            - usedBytes
                            - limitBytes
                          properties:
                            usedBytes:
                              type: integer
                            limitBytes:
                              type: integer
        default:
          $ref: "#/components/responses/Problem"
  /v1/limits:
    get:
      operationId: getLimits
      summary: The published limits
      tags:
        - Cluster
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                properties: {}
                additionalProperties:
                  type: integer
        default:
          $ref: "#/components/responses/Problem"
  /v1/tables:
    get:
      operationId: listTables
      summary: List the tables
      tags:
        - Tables
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - items
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required:
                        - name
                        - id
                        - dim
                        - keyType
                        - dtype
                        - durable
                        - shards
                      properties:
                        name:
                          type: string
                        id:
                          type: string
                          description: Stays the same across renames
                        dim:
                          type: integer
                        keyType:
                          enum:
                            - index
                            - uint64
                            - string
                        rows:
                          type: integer
                        dtype:
                          enum:
                            - float32
                            - float16
                            - bfloat16
                          default: float32
                        durable:
                          type: boolean
                        leaseMs:
                          type: integer
                        rowCount:
                          type: integer
                          description: Left out unless every shard is up
                        bytes:
                          type: integer
                          description: In memory, index included; left out as rowCount is
                        shards:
                          type: array
                          items:
                            type: object
                            required:
                              - rank
                              - state
                            properties:
                              rank:
                                type: integer
                              state:
                                enum:
                                  - up
                                  - unavailable
                                  - lost
                              rowCount:
                                type: integer
                              bytes:
                                type: integer
        default:
          $ref: "#/components/responses/Problem"
  /v1/tables/{name}:
    put:
      operationId: putTable
      summary: Create a table
      tags:
        - Tables
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required:
                - dim
                - keyType
              properties:
                dim:
                  type: integer
                  minimum: 1
                  maximum: 65536
                keyType:
                  enum:
                    - index
                    - uint64
                    - string
                rows:
                  type: integer
                  minimum: 1
                  maximum: 9007199254740991
                  description: Index tables only
                dtype:
                  enum:
                    - float32
                    - float16
                    - bfloat16
                  default: float32
                durable:
                  type: boolean
                  default: true
                leaseMs:
                  type: integer
                  minimum: 1000
                  maximum: 3600000
                  description: "For staging: the table is dropped unless this PUT is repeated
                    within that time, or it is renamed"
              additionalProperties: false
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - name
                  - id
                  - dim
                  - keyType
                  - dtype
                  - durable
                  - shards
                properties:
                  name:
                    type: string
                  id:
                    type: string
                    description: Stays the same across renames
                  dim:
                    type: integer
                  keyType:
                    enum:
                      - index
                      - uint64
                      - string
                  rows:
                    type: integer
                  dtype:
                    enum:
                      - float32
                      - float16
                      - bfloat16
                    default: float32
                  durable:
                    type: boolean
                  leaseMs:
                    type: integer
                  rowCount:
                    type: integer
                    description: Left out unless every shard is up
                  bytes:
                    type: integer
                    description: In memory, index included; left out as rowCount is
                  shards:
                    type: array
                    items:
                      type: object
                      required:
                        - rank
                        - state
                      properties:
                        rank:
                          type: integer
                        state:
                          enum:
                            - up
                            - unavailable
                            - lost
                        rowCount:
                          type: integer
                        bytes:
                          type: integer
        "201":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - name
                  - id
                  - dim
                  - keyType
                  - dtype
                  - durable
                  - shards
                properties:
                  name:
                    type: string
                  id:
                    type: string
                    description: Stays the same across renames
                  dim:
                    type: integer
                  keyType:
                    enum:
                      - index
                      - uint64
                      - string
                  rows:
                    type: integer
                  dtype:
                    enum:
                      - float32
                      - float16
                      - bfloat16
                    default: float32
                  durable:
                    type: boolean
                  leaseMs:
                    type: integer
                  rowCount:
                    type: integer
                    description: Left out unless every shard is up
                  bytes:
                    type: integer
                    description: In memory, index included; left out as rowCount is
                  shards:
                    type: array
                    items:
                      type: object
                      required:
                        - rank
                        - state
                      properties:
                        rank:
                          type: integer
                        state:
                          enum:
                            - up
                            - unavailable
                            - lost
                        rowCount:
                          type: integer
                        bytes:
                          type: integer
        default:
          $ref: "#/components/responses/Problem"
    get:
      operationId: getTable
      summary: Describe a table
      tags:
        - Tables
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - name
                  - id
                  - dim
                  - keyType
                  - dtype
                  - durable
                  - shards
                properties:
                  name:
                    type: string
                  id:
                    type: string
                    description: Stays the same across renames
                  dim:
                    type: integer
                  keyType:
                    enum:
                      - index
                      - uint64
                      - string
                  rows:
                    type: integer
                  dtype:
                    enum:
                      - float32
                      - float16
                      - bfloat16
                    default: float32
                  durable:
                    type: boolean
                  leaseMs:
                    type: integer
                  rowCount:
                    type: integer
                    description: Left out unless every shard is up
                  bytes:
                    type: integer
                    description: In memory, index included; left out as rowCount is
                  shards:
                    type: array
                    items:
                      type: object
                      required:
                        - rank
                        - state
                      properties:
                        rank:
                          type: integer
                        state:
                          enum:
                            - up
                            - unavailable
                            - lost
                        rowCount:
                          type: integer
                        bytes:
                          type: integer
        default:
          $ref: "#/components/responses/Problem"
    delete:
      operationId: dropTable
      summary: Drop a table and delete its data
      tags:
        - Tables
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
      responses:
        "204":
          description: Done
        default:
          $ref: "#/components/responses/Problem"
  /v1/tables/{name}/rename:
    post:
      operationId: renameTable
      summary: Rename a table, or swap it in for another
      tags:
        - Tables
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required:
                - to
              properties:
                to:
                  type: string
                  pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                  title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                    no "." or "-"
                replace:
                  type: boolean
                  default: false
              additionalProperties: false
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - name
                  - id
                  - dim
                  - keyType
                  - dtype
                  - durable
                  - shards
                properties:
                  name:
                    type: string
                  id:
                    type: string
                    description: Stays the same across renames
                  dim:
                    type: integer
                  keyType:
                    enum:
                      - index
                      - uint64
                      - string
                  rows:
                    type: integer
                  dtype:
                    enum:
                      - float32
                      - float16
                      - bfloat16
                    default: float32
                  durable:
                    type: boolean
                  leaseMs:
                    type: integer
                  rowCount:
                    type: integer
                    description: Left out unless every shard is up
                  bytes:
                    type: integer
                    description: In memory, index included; left out as rowCount is
                  shards:
                    type: array
                    items:
                      type: object
                      required:
                        - rank
                        - state
                      properties:
                        rank:
                          type: integer
                        state:
                          enum:
                            - up
                            - unavailable
                            - lost
                        rowCount:
                          type: integer
                        bytes:
                          type: integer
        default:
          $ref: "#/components/responses/Problem"
  /v1/tables/{name}/lookup:
    post:
      operationId: lookUp
      summary: Look up rows, and optionally pool them
      tags:
        - Tables
      description: The reply has the form of the request. With a binary body, the
        options go in the query string.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required:
                - keys
              properties:
                keys:
                  type: array
                  items:
                    anyOf:
                      - type: integer
                      - type: string
                    title: an integer or a string
                  description: Strings for a string table; otherwise integers, as numbers or
                    decimal strings
                missing:
                  enum:
                    - error
                    - zeros
                  default: error
                pooling:
                  enum:
                    - sum
                    - mean
                    - max
                offsets:
                  type: array
                  items:
                    type: integer
                    minimum: 0
                    maximum: 4294967295
                  description: Where each bag starts in keys, and last the number of keys
                weights:
                  type: array
                  items:
                    anyOf:
                      - type: number
                      - enum:
                          - NaN
                          - Infinity
                          - -Infinity
                    title: a number, "NaN", "Infinity" or "-Infinity"
                  description: "Per key, with pooling: sum"
                output:
                  type: object
                  required:
                    - rank
                    - region
                  properties:
                    rank:
                      type: integer
                      minimum: 0
                      maximum: 255
                    region:
                      type: string
                      pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                      title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                        no "." or "-"
                    offset:
                      type: integer
                      minimum: 0
                      maximum: 9007199254740991
                  description: Puts the rows in this place instead of in the reply
                  additionalProperties: false
              additionalProperties: false
          application/x-safetensors:
            schema:
              type: string
              format: binary
          application/octet-stream:
            schema:
              type: string
              format: binary
      parameters:
        - schema:
            enum:
              - error
              - zeros
            default: error
          in: query
          name: missing
          required: false
        - schema:
            enum:
              - sum
              - mean
              - max
          in: query
          name: pooling
          required: false
        - schema:
            type: integer
            minimum: 0
            maximum: 255
          in: query
          name: outputRank
          required: false
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: query
          name: outputRegion
          required: false
        - schema:
            type: integer
            minimum: 0
            maximum: 9007199254740991
          in: query
          name: outputOffset
          required: false
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
      responses:
        "200":
          description: The rows
          content:
            application/json:
              schema:
                type: object
                properties:
                  vectors:
                    type: array
                    items:
                      type: array
                      items:
                        anyOf:
                          - type: number
                          - enum:
                              - NaN
                              - Infinity
                              - -Infinity
                        title: a number, "NaN", "Infinity" or "-Infinity"
                  found:
                    type: array
                    items:
                      type: boolean
                    description: "Per key, with missing: zeros"
                  rowCount:
                    type: integer
                    description: With output, in place of vectors
                  dtype:
                    enum:
                      - float32
                      - float16
                      - bfloat16
                    description: With output
                  bytes:
                    type: integer
                    description: With output
            application/x-safetensors:
              schema:
                type: string
                format: binary
            application/octet-stream:
              schema:
                type: string
                format: binary
        default:
          $ref: "#/components/responses/Problem"
  /v1/lookups:
    post:
      operationId: lookUpMany
      summary: Look up rows of many tables in one call
      tags:
        - Tables
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required:
                - lookups
              properties:
                lookups:
                  type: array
                  items:
                    type: object
                    required:
                      - table
                      - keys
                    properties:
                      table:
                        type: string
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                        title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                          no "." or "-"
                      keys:
                        type: array
                        items:
                          anyOf:
                            - type: integer
                            - type: string
                          title: an integer or a string
                        description: Strings for a string table; otherwise integers, as numbers or
                          decimal strings
                      missing:
                        enum:
                          - error
                          - zeros
                        default: error
                      pooling:
                        enum:
                          - sum
                          - mean
                          - max
                      offsets:
                        type: array
                        items:
                          type: integer
                          minimum: 0
                          maximum: 4294967295
                        description: Where each bag starts in keys, and last the number of keys
                      weights:
                        type: array
                        items:
                          anyOf:
                            - type: number
                            - enum:
                                - NaN
                                - Infinity
                                - -Infinity
                          title: a number, "NaN", "Infinity" or "-Infinity"
                        description: "Per key, with pooling: sum"
                      output:
                        type: object
                        required:
                          - rank
                          - region
                        properties:
                          rank:
                            type: integer
                            minimum: 0
                            maximum: 255
                          region:
                            type: string
                            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                              no "." or "-"
                          offset:
                            type: integer
                            minimum: 0
                            maximum: 9007199254740991
                        description: Puts the rows in this place instead of in the reply
                        additionalProperties: false
                    additionalProperties: false
              additionalProperties: false
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - results
                properties:
                  results:
                    type: array
                    items:
                      type: object
                      properties:
                        vectors:
                          type: array
                          items:
                            type: array
                            items:
                              anyOf:
                                - type: number
                                - enum:
                                    - NaN
                                    - Infinity
                                    - -Infinity
                              title: a number, "NaN", "Infinity" or "-Infinity"
                        found:
                          type: array
                          items:
                            type: boolean
                          description: "Per key, with missing: zeros"
                        rowCount:
                          type: integer
                          description: With output, in place of vectors
                        dtype:
                          enum:
                            - float32
                            - float16
                            - bfloat16
                          description: With output
                        bytes:
                          type: integer
                          description: With output
        default:
          $ref: "#/components/responses/Problem"
  /v1/tables/{name}/write:
    post:
      operationId: writeRows
      summary: Set rows, or add to them
      tags:
        - Tables
      description: Atomic per shard, and exactly once with an Idempotency-Key. With a
        binary body, the options go in the query string.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required:
                - keys
                - vectors
              properties:
                keys:
                  type: array
                  items:
                    anyOf:
                      - type: integer
                      - type: string
                    title: an integer or a string
                  description: Strings for a string table; otherwise integers, as numbers or
                    decimal strings
                vectors:
                  type: array
                  items:
                    type: array
                    items:
                      anyOf:
                        - type: number
                        - enum:
                            - NaN
                            - Infinity
                            - -Infinity
                      title: a number, "NaN", "Infinity" or "-Infinity"
                mode:
                  enum:
                    - set
                    - add
                  default: set
              additionalProperties: false
          application/x-safetensors:
            schema:
              type: string
              format: binary
      parameters:
        - schema:
            enum:
              - set
              - add
            default: set
          in: query
          name: mode
          required: false
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
        - schema:
            type: string
            minLength: 1
            maxLength: 255
          in: header
          name: idempotency-key
          required: false
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - written
                properties:
                  written:
                    type: integer
                    description: The number of keys sent
        default:
          $ref: "#/components/responses/Problem"
  /v1/tables/{name}/delete:
    post:
      operationId: deleteRows
      summary: Delete rows of a uint64 or string table
      tags:
        - Tables
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required:
                - keys
              properties:
                keys:
                  type: array
                  items:
                    anyOf:
                      - type: integer
                      - type: string
                    title: an integer or a string
                  description: Strings for a string table; otherwise integers, as numbers or
                    decimal strings
              additionalProperties: false
          application/x-safetensors:
            schema:
              type: string
              format: binary
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - deleted
                properties:
                  deleted:
                    type: integer
                    description: The rows that existed
        default:
          $ref: "#/components/responses/Problem"
  /v1/tables/{name}/scan:
    post:
      operationId: scanRows
      summary: Page through all rows
      tags:
        - Tables
      description: A safetensors reply, which an Accept header also asks for, has next
        in its metadata. With a binary body, the options go in the query string.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                cursor:
                  type: string
                  description: The next of the page before
                limit:
                  type: integer
                  minimum: 1
                  default: 1000
                  description: A page may hold fewer
              additionalProperties: false
          application/x-safetensors:
            schema:
              type: string
              format: binary
      parameters:
        - schema:
            type: string
          in: query
          name: cursor
          required: false
          description: The next of the page before
        - schema:
            type: integer
            minimum: 1
            default: 1000
          in: query
          name: limit
          required: false
          description: A page may hold fewer
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                type: object
                required:
                  - keys
                  - vectors
                properties:
                  keys:
                    type: array
                    items:
                      type: string
                  vectors:
                    type: array
                    items:
                      type: array
                      items:
                        anyOf:
                          - type: number
                          - enum:
                              - NaN
                              - Infinity
                              - -Infinity
                        title: a number, "NaN", "Infinity" or "-Infinity"
                  next:
                    type: string
            application/x-safetensors:
              schema:
                type: string
                format: binary
        default:
          $ref: "#/components/responses/Problem"
  /v1/regions:
    get:
      operationId: listRegions
      summary: List the regions
      tags:
        - Regions
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - items
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required:
                        - name
                        - id
                        - bytes
                        - ranks
                        - location
                      properties:
                        name:
                          type: string
                        id:
                          type: string
                        bytes:
                          type: integer
                        ranks:
                          type: array
                          items:
                            type: integer
                        location:
                          enum:
                            - host
                            - device
                          default: host
        default:
          $ref: "#/components/responses/Problem"
  /v1/regions/{name}:
    put:
      operationId: putRegion
      summary: Create a zero-filled region
      tags:
        - Regions
      description: Repeating it zeroes the part of any rank that has restarted, and
        leaves the other parts.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required:
                - bytes
              properties:
                bytes:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                  description: On each of its ranks
                ranks:
                  type: array
                  items:
                    type: integer
                    minimum: 0
                    maximum: 255
                  minItems: 1
                  uniqueItems: true
                  description: By default, all
                location:
                  enum:
                    - host
                    - device
                  default: host
              additionalProperties: false
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - name
                  - id
                  - bytes
                  - ranks
                  - location
                properties:
                  name:
                    type: string
                  id:
                    type: string
                  bytes:
                    type: integer
                  ranks:
                    type: array
                    items:
                      type: integer
                  location:
                    enum:
                      - host
                      - device
                    default: host
        "201":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - name
                  - id
                  - bytes
                  - ranks
                  - location
                properties:
                  name:
                    type: string
                  id:
                    type: string
                  bytes:
                    type: integer
                  ranks:
                    type: array
                    items:
                      type: integer
                  location:
                    enum:
                      - host
                      - device
                    default: host
        default:
          $ref: "#/components/responses/Problem"
    get:
      operationId: getRegion
      summary: Describe a region
      tags:
        - Regions
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - name
                  - id
                  - bytes
                  - ranks
                  - location
                properties:
                  name:
                    type: string
                  id:
                    type: string
                  bytes:
                    type: integer
                  ranks:
                    type: array
                    items:
                      type: integer
                  location:
                    enum:
                      - host
                      - device
                    default: host
        default:
          $ref: "#/components/responses/Problem"
    delete:
      operationId: dropRegion
      summary: Drop a region
      tags:
        - Regions
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
      responses:
        "204":
          description: Done
        default:
          $ref: "#/components/responses/Problem"
  /v1/regions/{name}/ranks/{rank}:
    put:
      operationId: writeRegion
      summary: Write bytes into one rank's part, streamed
      tags:
        - Regions
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema:
              type: string
              format: binary
      parameters:
        - schema:
            type: integer
            minimum: 0
            maximum: 9007199254740991
          in: query
          name: offset
          required: false
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
        - schema:
            type: integer
            minimum: 0
            maximum: 255
          in: path
          name: rank
          required: true
      responses:
        "204":
          description: Done
        default:
          $ref: "#/components/responses/Problem"
    get:
      operationId: readRegion
      summary: Read bytes of one rank's part, streamed
      tags:
        - Regions
      parameters:
        - schema:
            type: integer
            minimum: 0
            maximum: 9007199254740991
          in: query
          name: offset
          required: false
        - schema:
            type: integer
            minimum: 0
            maximum: 9007199254740991
          in: query
          name: length
          required: false
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
        - schema:
            type: integer
            minimum: 0
            maximum: 255
          in: path
          name: rank
          required: true
      responses:
        "200":
          description: The bytes; by default, to the end
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
        default:
          $ref: "#/components/responses/Problem"
security:
  - {}
  - token: []
