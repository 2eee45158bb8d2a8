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
  /metrics:
    get:
      operationId: getMetrics
      summary: This rank's metrics, for Prometheus
      tags:
        - Cluster
      responses:
        "200":
          description: The metrics
          content:
            text/plain:
              schema:
                type: string
        default:
          $ref: "#/components/responses/Problem"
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
                        remoteAccess:
                          enum:
                            - hcom
                            - one-sided
                            - staged
                          description: How this rank's device reaches that rank's host memory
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
  /v1/device:
    get:
      operationId: getDevice
      summary: Describe this rank's NPU, its communicators and its paths to the peers
      tags:
        - Cluster
      description: UNSUPPORTED on the host engine.
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - id
                  - chip
                  - cann
                  - communicators
                  - peers
                properties:
                  id:
                    type: integer
                  chip:
                    type: string
                  cann:
                    type: object
                    required:
                      - root
                      - version
                      - missingSymbols
                    properties:
                      root:
                        type: string
                      version:
                        type: string
                      missingSymbols:
                        type: array
                        items:
                          type: string
                  communicators:
                    type: array
                    items:
                      type: object
                      required:
                        - name
                        - ranks
                      properties:
                        name:
                          type: string
                        ranks:
                          type: array
                          items:
                            type: integer
                    description: Least recently used first
                  peers:
                    type: array
                    items:
                      type: object
                      required:
                        - rank
                        - remoteAccess
                        - passedOver
                        - remoteBytes
                      properties:
                        rank:
                          type: integer
                        remoteAccess:
                          enum:
                            - hcom
                            - one-sided
                            - staged
                          description: How this rank's device reaches that rank's host memory
                        passedOver:
                          type: array
                          items:
                            type: string
                          description: Why each better path is not used
                        remoteBytes:
                          type: integer
                          description: Read and written by hcom or one-sided since this rank started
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
      description: Atomic per shard, and exactly once with an Idempotency-Key.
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
                  description: The next of the page before; CONFLICT once its rank has restarted
                    or the table is replaced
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
          description: The next of the page before; CONFLICT once its rank has restarted
            or the table is replaced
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
      description: "Repeating it changes nothing: a lost part stays lost until it is reset."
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
                  - parts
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
                  parts:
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
  /v1/regions/{name}/reset:
    post:
      operationId: resetRegion
      summary: Give every lost part back as zeros
      tags:
        - Regions
      description: Other parts keep their bytes. Ranks that are down are left out.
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
                  - ranks
                properties:
                  ranks:
                    type: array
                    items:
                      type: integer
                    description: Those whose parts were lost, and are now zeros
        default:
          $ref: "#/components/responses/Problem"
  /v1/regions/{name}/ranks/{rank}/reset:
    post:
      operationId: resetRegionPart
      summary: Give one rank's lost part back as zeros
      tags:
        - Regions
      description: A part that is not lost keeps its bytes. It needs no other rank.
      parameters:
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
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - ranks
                properties:
                  ranks:
                    type: array
                    items:
                      type: integer
                    description: Those whose parts were lost, and are now zeros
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
  /v1/groups:
    get:
      operationId: listGroups
      summary: List the groups
      tags:
        - Groups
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
                        - size
                        - members
                        - fusion
                      properties:
                        name:
                          type: string
                        size:
                          type: integer
                        members:
                          type: array
                          items:
                            type: object
                            required:
                              - groupRank
                              - worldRank
                              - localRank
                              - localSize
                            properties:
                              groupRank:
                                type: integer
                              worldRank:
                                type: integer
                              localRank:
                                type:
                                  - integer
                                  - "null"
                              localSize:
                                type:
                                  - integer
                                  - "null"
                        algorithm:
                          enum:
                            - direct
                            - ring
                            - halving-doubling
                            - two-level
                            - pairwise
                          description: On the host engine, for the ops that it applies to
                        deterministic:
                          type: boolean
                          description: The same inputs give the same bits on every run, whatever the
                            timing
                        hccl:
                          type: object
                          properties:
                            algorithm:
                              type: string
                              pattern: ^(level0:NA;level1:(ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise)(;level2:(ring|H-D_R|NHR|NB|pipeline))?|(allreduce|allgather|reducescatter|broadcast|reduce|scatter|alltoall)=level0:NA;level1:(ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise)(;level2:(ring|H-D_R|NHR|NB|pipeline))?(/(allreduce|allgather|reducescatter|broadcast|reduce|scatter|alltoall)=level0:NA;level1:(ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise)(;level2:(ring|H-D_R|NHR|NB|pipeline))?){0,6})$
                              title: written as HCCL_ALGO is, such as level0:NA;level1:ring
                            bufferMiB:
                              type: integer
                              minimum: 1
                              maximum: 16384
                              description: The communicator takes twice this of device memory
                            trafficClass:
                              type: integer
                              minimum: 0
                              maximum: 252
                              multipleOf: 4
                            serviceLevel:
                              type: integer
                              minimum: 0
                              maximum: 7
                          additionalProperties: false
                        fusion:
                          type: object
                          properties:
                            byIndex:
                              type: array
                              items:
                                type: integer
                                minimum: 0
                                maximum: 4095
                              minItems: 1
                              maxItems: 8
                              description: Each segment's last gradient, rising
                            bySize:
                              type: array
                              items:
                                type: number
                                minimum: 0
                              minItems: 1
                              maxItems: 8
                              description: Each segment's percentage of the bytes; they sum to 100
                          additionalProperties: false
        default:
          $ref: "#/components/responses/Problem"
  /v1/groups/{name}:
    put:
      operationId: putGroup
      summary: Create a group
      tags:
        - Groups
      description: Group order is ascending world rank.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required:
                - ranks
              properties:
                ranks:
                  type: array
                  items:
                    type: integer
                    minimum: 0
                    maximum: 255
                  minItems: 1
                  maxItems: 256
                algorithm:
                  enum:
                    - direct
                    - ring
                    - halving-doubling
                    - two-level
                    - pairwise
                  description: On the host engine, for the ops that it applies to
                deterministic:
                  type: boolean
                  description: The same inputs give the same bits on every run, whatever the
                    timing
                hccl:
                  type: object
                  properties:
                    algorithm:
                      type: string
                      pattern: ^(level0:NA;level1:(ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise)(;level2:(ring|H-D_R|NHR|NB|pipeline))?|(allreduce|allgather|reducescatter|broadcast|reduce|scatter|alltoall)=level0:NA;level1:(ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise)(;level2:(ring|H-D_R|NHR|NB|pipeline))?(/(allreduce|allgather|reducescatter|broadcast|reduce|scatter|alltoall)=level0:NA;level1:(ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise)(;level2:(ring|H-D_R|NHR|NB|pipeline))?){0,6})$
                      title: written as HCCL_ALGO is, such as level0:NA;level1:ring
                    bufferMiB:
                      type: integer
                      minimum: 1
                      maximum: 16384
                      description: The communicator takes twice this of device memory
                    trafficClass:
                      type: integer
                      minimum: 0
                      maximum: 252
                      multipleOf: 4
                    serviceLevel:
                      type: integer
                      minimum: 0
                      maximum: 7
                  additionalProperties: false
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
                  - size
                  - members
                  - fusion
                properties:
                  name:
                    type: string
                  size:
                    type: integer
                  members:
                    type: array
                    items:
                      type: object
                      required:
                        - groupRank
                        - worldRank
                        - localRank
                        - localSize
                      properties:
                        groupRank:
                          type: integer
                        worldRank:
                          type: integer
                        localRank:
                          type:
                            - integer
                            - "null"
                        localSize:
                          type:
                            - integer
                            - "null"
                  algorithm:
                    enum:
                      - direct
                      - ring
                      - halving-doubling
                      - two-level
                      - pairwise
                    description: On the host engine, for the ops that it applies to
                  deterministic:
                    type: boolean
                    description: The same inputs give the same bits on every run, whatever the
                      timing
                  hccl:
                    type: object
                    properties:
                      algorithm:
                        type: string
                        pattern: ^(level0:NA;level1:(ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise)(;level2:(ring|H-D_R|NHR|NB|pipeline))?|(allreduce|allgather|reducescatter|broadcast|reduce|scatter|alltoall)=level0:NA;level1:(ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise)(;level2:(ring|H-D_R|NHR|NB|pipeline))?(/(allreduce|allgather|reducescatter|broadcast|reduce|scatter|alltoall)=level0:NA;level1:(ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise)(;level2:(ring|H-D_R|NHR|NB|pipeline))?){0,6})$
                        title: written as HCCL_ALGO is, such as level0:NA;level1:ring
                      bufferMiB:
                        type: integer
                        minimum: 1
                        maximum: 16384
                        description: The communicator takes twice this of device memory
                      trafficClass:
                        type: integer
                        minimum: 0
                        maximum: 252
                        multipleOf: 4
                      serviceLevel:
                        type: integer
                        minimum: 0
                        maximum: 7
                    additionalProperties: false
                  fusion:
                    type: object
                    properties:
                      byIndex:
                        type: array
                        items:
                          type: integer
                          minimum: 0
                          maximum: 4095
                        minItems: 1
                        maxItems: 8
                        description: Each segment's last gradient, rising
                      bySize:
                        type: array
                        items:
                          type: number
                          minimum: 0
                        minItems: 1
                        maxItems: 8
                        description: Each segment's percentage of the bytes; they sum to 100
                    additionalProperties: false
        "201":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - name
                  - size
                  - members
                  - fusion
                properties:
                  name:
                    type: string
                  size:
                    type: integer
                  members:
                    type: array
                    items:
                      type: object
                      required:
                        - groupRank
                        - worldRank
                        - localRank
                        - localSize
                      properties:
                        groupRank:
                          type: integer
                        worldRank:
                          type: integer
                        localRank:
                          type:
                            - integer
                            - "null"
                        localSize:
                          type:
                            - integer
                            - "null"
                  algorithm:
                    enum:
                      - direct
                      - ring
                      - halving-doubling
                      - two-level
                      - pairwise
                    description: On the host engine, for the ops that it applies to
                  deterministic:
                    type: boolean
                    description: The same inputs give the same bits on every run, whatever the
                      timing
                  hccl:
                    type: object
                    properties:
                      algorithm:
                        type: string
                        pattern: ^(level0:NA;level1:(ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise)(;level2:(ring|H-D_R|NHR|NB|pipeline))?|(allreduce|allgather|reducescatter|broadcast|reduce|scatter|alltoall)=level0:NA;level1:(ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise)(;level2:(ring|H-D_R|NHR|NB|pipeline))?(/(allreduce|allgather|reducescatter|broadcast|reduce|scatter|alltoall)=level0:NA;level1:(ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise)(;level2:(ring|H-D_R|NHR|NB|pipeline))?){0,6})$
                        title: written as HCCL_ALGO is, such as level0:NA;level1:ring
                      bufferMiB:
                        type: integer
                        minimum: 1
                        maximum: 16384
                        description: The communicator takes twice this of device memory
                      trafficClass:
                        type: integer
                        minimum: 0
                        maximum: 252
                        multipleOf: 4
                      serviceLevel:
                        type: integer
                        minimum: 0
                        maximum: 7
                    additionalProperties: false
                  fusion:
                    type: object
                    properties:
                      byIndex:
                        type: array
                        items:
                          type: integer
                          minimum: 0
                          maximum: 4095
                        minItems: 1
                        maxItems: 8
                        description: Each segment's last gradient, rising
                      bySize:
                        type: array
                        items:
                          type: number
                          minimum: 0
                        minItems: 1
                        maxItems: 8
                        description: Each segment's percentage of the bytes; they sum to 100
                    additionalProperties: false
        default:
          $ref: "#/components/responses/Problem"
    get:
      operationId: getGroup
      summary: Describe a group
      tags:
        - Groups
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
                  - size
                  - members
                  - fusion
                properties:
                  name:
                    type: string
                  size:
                    type: integer
                  members:
                    type: array
                    items:
                      type: object
                      required:
                        - groupRank
                        - worldRank
                        - localRank
                        - localSize
                      properties:
                        groupRank:
                          type: integer
                        worldRank:
                          type: integer
                        localRank:
                          type:
                            - integer
                            - "null"
                        localSize:
                          type:
                            - integer
                            - "null"
                  algorithm:
                    enum:
                      - direct
                      - ring
                      - halving-doubling
                      - two-level
                      - pairwise
                    description: On the host engine, for the ops that it applies to
                  deterministic:
                    type: boolean
                    description: The same inputs give the same bits on every run, whatever the
                      timing
                  hccl:
                    type: object
                    properties:
                      algorithm:
                        type: string
                        pattern: ^(level0:NA;level1:(ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise)(;level2:(ring|H-D_R|NHR|NB|pipeline))?|(allreduce|allgather|reducescatter|broadcast|reduce|scatter|alltoall)=level0:NA;level1:(ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise)(;level2:(ring|H-D_R|NHR|NB|pipeline))?(/(allreduce|allgather|reducescatter|broadcast|reduce|scatter|alltoall)=level0:NA;level1:(ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise)(;level2:(ring|H-D_R|NHR|NB|pipeline))?){0,6})$
                        title: written as HCCL_ALGO is, such as level0:NA;level1:ring
                      bufferMiB:
                        type: integer
                        minimum: 1
                        maximum: 16384
                        description: The communicator takes twice this of device memory
                      trafficClass:
                        type: integer
                        minimum: 0
                        maximum: 252
                        multipleOf: 4
                      serviceLevel:
                        type: integer
                        minimum: 0
                        maximum: 7
                    additionalProperties: false
                  fusion:
                    type: object
                    properties:
                      byIndex:
                        type: array
                        items:
                          type: integer
                          minimum: 0
                          maximum: 4095
                        minItems: 1
                        maxItems: 8
                        description: Each segment's last gradient, rising
                      bySize:
                        type: array
                        items:
                          type: number
                          minimum: 0
                        minItems: 1
                        maxItems: 8
                        description: Each segment's percentage of the bytes; they sum to 100
                    additionalProperties: false
        default:
          $ref: "#/components/responses/Problem"
    delete:
      operationId: dropGroup
      summary: Drop a group
      tags:
        - Groups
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
  /v1/groups/{name}/fusion:
    put:
      operationId: putFusion
      summary: Replace a group's fusion setting
      tags:
        - Groups
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                byIndex:
                  type: array
                  items:
                    type: integer
                    minimum: 0
                    maximum: 4095
                  minItems: 1
                  maxItems: 8
                  description: Each segment's last gradient, rising
                bySize:
                  type: array
                  items:
                    type: number
                    minimum: 0
                  minItems: 1
                  maxItems: 8
                  description: Each segment's percentage of the bytes; they sum to 100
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
                properties:
                  byIndex:
                    type: array
                    items:
                      type: integer
                      minimum: 0
                      maximum: 4095
                    minItems: 1
                    maxItems: 8
                    description: Each segment's last gradient, rising
                  bySize:
                    type: array
                    items:
                      type: number
                      minimum: 0
                    minItems: 1
                    maxItems: 8
                    description: Each segment's percentage of the bytes; they sum to 100
                additionalProperties: false
        default:
          $ref: "#/components/responses/Problem"
    get:
      operationId: getFusion
      summary: Read a group's fusion setting
      tags:
        - Groups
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
                properties:
                  byIndex:
                    type: array
                    items:
                      type: integer
                      minimum: 0
                      maximum: 4095
                    minItems: 1
                    maxItems: 8
                    description: Each segment's last gradient, rising
                  bySize:
                    type: array
                    items:
                      type: number
                      minimum: 0
                    minItems: 1
                    maxItems: 8
                    description: Each segment's percentage of the bytes; they sum to 100
                additionalProperties: false
        default:
          $ref: "#/components/responses/Problem"
  /v1/engines:
    get:
      operationId: listEngines
      summary: List the running engines with their capability tables
      tags:
        - Collectives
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
                        - default
                        - ops
                        - locations
                        - algorithms
                      properties:
                        name:
                          enum:
                            - host
                            - hccl
                        default:
                          type: boolean
                        chip:
                          type: string
                        ops:
                          type: object
                          description: By op or type of transfer. One that is absent is unsupported.
                          additionalProperties:
                            type: object
                            required:
                              - dtypes
                            properties:
                              dtypes:
                                type: array
                                items:
                                  enum:
                                    - int8
                                    - int16
                                    - int32
                                    - int64
                                    - uint8
                                    - uint16
                                    - uint32
                                    - uint64
                                    - float16
                                    - bfloat16
                                    - float32
                                    - float64
                              reduce:
                                type: object
                                description: "For an op that reduces: the dtypes of each reduction"
                                additionalProperties:
                                  type: array
                                  items:
                                    enum:
                                      - int8
                                      - int16
                                      - int32
                                      - int64
                                      - uint8
                                      - uint16
                                      - uint32
                                      - uint64
                                      - float16
                                      - bfloat16
                                      - float32
                                      - float64
                        locations:
                          type: array
                          items:
                            enum:
                              - host
                              - device
                          description: Of the regions that it can use
                        algorithms:
                          type: array
                          items:
                            type: string
                          description: What a job's `algorithm` may name
        default:
          $ref: "#/components/responses/Problem"
  /v1/collectives:
    post:
      operationId: startCollective
      summary: Run a collective on regions, on inline values, or on fused tensors
      tags:
        - Collectives
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required:
                - op
              properties:
                op:
                  enum:
                    - allreduce
                    - reduce
                    - broadcast
                    - allgather
                    - gather
                    - scatter
                    - reducescatter
                    - alltoall
                    - alltoallv
                    - alltoallvc
                    - allgatherv
                    - reducescatterv
                    - gatheralltoallv
                    - sendrecv
                    - barrier
                dtype:
                  enum:
                    - int8
                    - int16
                    - int32
                    - int64
                    - uint8
                    - uint16
                    - uint32
                    - uint64
                    - float16
                    - bfloat16
                    - float32
                    - float64
                  description: Required, except for barrier
                group:
                  type: string
                  pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                  title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                    no "." or "-"
                  default: hccl_world_group
                reduce:
                  enum:
                    - sum
                    - prod
                    - min
                    - max
                    - avg
                    - adasum
                  default: sum
                root:
                  type: integer
                  minimum: 0
                  description: A world rank; for reduce, broadcast, gather and scatter
                from:
                  type: integer
                  minimum: 0
                  description: The world rank that sends, in sendrecv
                to:
                  type: integer
                  minimum: 0
                  description: The world rank that receives, in sendrecv
                count:
                  type: integer
                  minimum: 0
                  description: "Elements: per rank for the input of (all)gather and the output of
                    (reduce)scatter, per pair for alltoall"
                algorithm:
                  enum:
                    - direct
                    - ring
                    - halving-doubling
                    - two-level
                    - pairwise
                  description: By default chosen by size and topology
                checkFinite:
                  type: boolean
                  description: Count the NaNs and infinities in each rank's output
                timeoutMs:
                  type: integer
                  minimum: 1
                  maximum: 3600000
                  default: 30000
                engine:
                  enum:
                    - host
                    - hccl
                  description: By default the cluster's
                shape:
                  type: array
                  items:
                    type: integer
                    minimum: 0
                  maxItems: 32
                  description: Of one rank's input, in place of `count`
                counts:
                  type: array
                  items:
                    type: integer
                    minimum: 0
                  maxItems: 256
                  description: Each member's elements, for allgatherv and reducescatterv
                countMatrix:
                  type: array
                  items:
                    type: array
                    items:
                      type: integer
                      minimum: 0
                    maxItems: 256
                  maxItems: 256
                  description: "For alltoallv and alltoallvc: how much is sent, in elements, as
                    [from][to] in group order"
                sendDisplacements:
                  type: array
                  items:
                    type: array
                    items:
                      type: integer
                      minimum: 0
                    maxItems: 256
                  maxItems: 256
                  description: "For alltoallv: where a block starts in its sender's input, in
                    elements, as [from][to] in group order"
                recvDisplacements:
                  type: array
                  items:
                    type: array
                    items:
                      type: integer
                      minimum: 0
                    maxItems: 256
                  maxItems: 256
                  description: "For alltoallv: where a block starts in its receiver's output, in
                    elements, as [from][to] in group order"
                ranges:
                  type: array
                  items:
                    type: array
                    items:
                      type: array
                      items:
                        type: object
                        required:
                          - offset
                          - length
                        properties:
                          offset:
                            type: integer
                            minimum: 0
                          length:
                            type: integer
                            minimum: 0
                        additionalProperties: false
                    maxItems: 256
                  maxItems: 256
                  description: "For gatheralltoallv: bytes of the sender's input, as [from][to] in
                    group order"
                input:
                  type: object
                  required:
                    - region
                  properties:
                    region:
                      type: string
                      pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                      title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                        no "." or "-"
                    offset:
                      type: integer
                      minimum: 0
                      description: In bytes
                  additionalProperties: false
                output:
                  type: object
                  required:
                    - region
                  properties:
                    region:
                      type: string
                      pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                      title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                        no "." or "-"
                    offset:
                      type: integer
                      minimum: 0
                      description: In bytes
                  additionalProperties: false
                inputs:
                  type: array
                  items:
                    type:
                      - array
                      - "null"
                    title: an array or null
                    items:
                      type:
                        - number
                        - string
                      title: a number, or one as a string
                  maxItems: 256
                  description: "Inline: an array per member, or null where the op reads none"
                tensors:
                  type: array
                  items:
                    type: object
                    required:
                      - region
                      - count
                    properties:
                      region:
                        type: string
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                        title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                          no "." or "-"
                      offset:
                        type: integer
                        minimum: 0
                        description: In bytes
                      count:
                        type: integer
                        minimum: 0
                    additionalProperties: false
                  minItems: 1
                  description: "A fused allreduce: each is reduced in place, in segments cut by
                    the group's fusion setting"
              additionalProperties: false
      parameters:
        - schema:
            type: boolean
          in: query
          name: wait
          required: false
          description: "Answer when the job has ended: 200, or its error"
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
                  - id
                  - kind
                  - op
                  - engine
                  - state
                  - ranks
                  - acceptedAt
                  - elapsedMs
                properties:
                  id:
                    type: string
                  kind:
                    type: string
                    description: "`collective` or `transfer`"
                  op:
                    type: string
                    description: The collective's op or the transfer's type
                  group:
                    type: string
                  engine:
                    enum:
                      - host
                      - hccl
                  algorithm:
                    type: string
                  state:
                    enum:
                      - queued
                      - running
                      - succeeded
                      - failed
                      - cancelled
                  ranks:
                    type: array
                    items:
                      type: object
                      required:
                        - rank
                        - doneBytes
                        - totalBytes
                      properties:
                        rank:
                          type: integer
                        doneBytes:
                          type: integer
                        totalBytes:
                          type: integer
                          description: The longer of this rank's input and output
                        nonFinite:
                          type: object
                          required:
                            - count
                          properties:
                            count:
                              type: integer
                            firstIndex:
                              type: integer
                          description: "With `checkFinite`: the NaNs and infinities in this rank's output"
                  acceptedAt:
                    type: string
                    description: ISO 8601, by the accepting rank's clock
                  elapsedMs:
                    type: number
                    description: Since it was accepted, until it ended
                  prepareMs:
                    type: number
                    description: Checking and staging on the members
                  queueMs:
                    type: number
                    description: Taking the members' slots
                  runMs:
                    type: number
                    description: In the engine
                  steps:
                    type: integer
                    description: Rounds of communication; the most of any member
                  scratchBytes:
                    type: integer
                    description: The most that any member used
                  segments:
                    type: array
                    items:
                      type: integer
                    description: Each fused segment's last tensor
                  outputShape:
                    type: array
                    items:
                      type: integer
                  outputs:
                    type: array
                    items:
                      type:
                        - array
                        - "null"
                      title: an array or null
                      items:
                        type:
                          - number
                          - string
                        title: a number, or one as a string
                    description: Of an inline job, in group order
                  error:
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
        "202":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - id
                  - kind
                  - op
                  - engine
                  - state
                  - ranks
                  - acceptedAt
                  - elapsedMs
                properties:
                  id:
                    type: string
                  kind:
                    type: string
                    description: "`collective` or `transfer`"
                  op:
                    type: string
                    description: The collective's op or the transfer's type
                  group:
                    type: string
                  engine:
                    enum:
                      - host
                      - hccl
                  algorithm:
                    type: string
                  state:
                    enum:
                      - queued
                      - running
                      - succeeded
                      - failed
                      - cancelled
                  ranks:
                    type: array
                    items:
                      type: object
                      required:
                        - rank
                        - doneBytes
                        - totalBytes
                      properties:
                        rank:
                          type: integer
                        doneBytes:
                          type: integer
                        totalBytes:
                          type: integer
                          description: The longer of this rank's input and output
                        nonFinite:
                          type: object
                          required:
                            - count
                          properties:
                            count:
                              type: integer
                            firstIndex:
                              type: integer
                          description: "With `checkFinite`: the NaNs and infinities in this rank's output"
                  acceptedAt:
                    type: string
                    description: ISO 8601, by the accepting rank's clock
                  elapsedMs:
                    type: number
                    description: Since it was accepted, until it ended
                  prepareMs:
                    type: number
                    description: Checking and staging on the members
                  queueMs:
                    type: number
                    description: Taking the members' slots
                  runMs:
                    type: number
                    description: In the engine
                  steps:
                    type: integer
                    description: Rounds of communication; the most of any member
                  scratchBytes:
                    type: integer
                    description: The most that any member used
                  segments:
                    type: array
                    items:
                      type: integer
                    description: Each fused segment's last tensor
                  outputShape:
                    type: array
                    items:
                      type: integer
                  outputs:
                    type: array
                    items:
                      type:
                        - array
                        - "null"
                      title: an array or null
                      items:
                        type:
                          - number
                          - string
                        title: a number, or one as a string
                    description: Of an inline job, in group order
                  error:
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
        default:
          $ref: "#/components/responses/Problem"
  /v1/transfers:
    post:
      operationId: startTransfer
      summary: Copy a batch of byte ranges between one rank's regions and other ranks'
      tags:
        - Regions
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required:
                - type
                - rank
                - items
              properties:
                type:
                  enum:
                    - read
                    - write
                  description: "`read` copies remote to local, `write` the reverse"
                rank:
                  type: integer
                  minimum: 0
                  description: The rank that `local` is on
                items:
                  type: array
                  items:
                    type: object
                    required:
                      - remoteRank
                      - remote
                      - local
                      - length
                    properties:
                      remoteRank:
                        type: integer
                        minimum: 0
                      remote:
                        type: object
                        required:
                          - region
                        properties:
                          region:
                            type: string
                            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                              no "." or "-"
                          offset:
                            type: integer
                            minimum: 0
                            description: In bytes
                        additionalProperties: false
                      local:
                        type: object
                        required:
                          - region
                        properties:
                          region:
                            type: string
                            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                              no "." or "-"
                          offset:
                            type: integer
                            minimum: 0
                            description: In bytes
                        additionalProperties: false
                      length:
                        type: integer
                        minimum: 0
                        description: In bytes
                    additionalProperties: false
                timeoutMs:
                  type: integer
                  minimum: 1
                  maximum: 3600000
                  default: 30000
                engine:
                  enum:
                    - host
                    - hccl
                  description: By default the cluster's
              additionalProperties: false
      parameters:
        - schema:
            type: boolean
          in: query
          name: wait
          required: false
          description: "Answer when the job has ended: 200, or its error"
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
                  - id
                  - kind
                  - op
                  - engine
                  - state
                  - ranks
                  - acceptedAt
                  - elapsedMs
                properties:
                  id:
                    type: string
                  kind:
                    type: string
                    description: "`collective` or `transfer`"
                  op:
                    type: string
                    description: The collective's op or the transfer's type
                  group:
                    type: string
                  engine:
                    enum:
                      - host
                      - hccl
                  algorithm:
                    type: string
                  state:
                    enum:
                      - queued
                      - running
                      - succeeded
                      - failed
                      - cancelled
                  ranks:
                    type: array
                    items:
                      type: object
                      required:
                        - rank
                        - doneBytes
                        - totalBytes
                      properties:
                        rank:
                          type: integer
                        doneBytes:
                          type: integer
                        totalBytes:
                          type: integer
                          description: The longer of this rank's input and output
                        nonFinite:
                          type: object
                          required:
                            - count
                          properties:
                            count:
                              type: integer
                            firstIndex:
                              type: integer
                          description: "With `checkFinite`: the NaNs and infinities in this rank's output"
                  acceptedAt:
                    type: string
                    description: ISO 8601, by the accepting rank's clock
                  elapsedMs:
                    type: number
                    description: Since it was accepted, until it ended
                  prepareMs:
                    type: number
                    description: Checking and staging on the members
                  queueMs:
                    type: number
                    description: Taking the members' slots
                  runMs:
                    type: number
                    description: In the engine
                  steps:
                    type: integer
                    description: Rounds of communication; the most of any member
                  scratchBytes:
                    type: integer
                    description: The most that any member used
                  segments:
                    type: array
                    items:
                      type: integer
                    description: Each fused segment's last tensor
                  outputShape:
                    type: array
                    items:
                      type: integer
                  outputs:
                    type: array
                    items:
                      type:
                        - array
                        - "null"
                      title: an array or null
                      items:
                        type:
                          - number
                          - string
                        title: a number, or one as a string
                    description: Of an inline job, in group order
                  error:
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
        "202":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - id
                  - kind
                  - op
                  - engine
                  - state
                  - ranks
                  - acceptedAt
                  - elapsedMs
                properties:
                  id:
                    type: string
                  kind:
                    type: string
                    description: "`collective` or `transfer`"
                  op:
                    type: string
                    description: The collective's op or the transfer's type
                  group:
                    type: string
                  engine:
                    enum:
                      - host
                      - hccl
                  algorithm:
                    type: string
                  state:
                    enum:
                      - queued
                      - running
                      - succeeded
                      - failed
                      - cancelled
                  ranks:
                    type: array
                    items:
                      type: object
                      required:
                        - rank
                        - doneBytes
                        - totalBytes
                      properties:
                        rank:
                          type: integer
                        doneBytes:
                          type: integer
                        totalBytes:
                          type: integer
                          description: The longer of this rank's input and output
                        nonFinite:
                          type: object
                          required:
                            - count
                          properties:
                            count:
                              type: integer
                            firstIndex:
                              type: integer
                          description: "With `checkFinite`: the NaNs and infinities in this rank's output"
                  acceptedAt:
                    type: string
                    description: ISO 8601, by the accepting rank's clock
                  elapsedMs:
                    type: number
                    description: Since it was accepted, until it ended
                  prepareMs:
                    type: number
                    description: Checking and staging on the members
                  queueMs:
                    type: number
                    description: Taking the members' slots
                  runMs:
                    type: number
                    description: In the engine
                  steps:
                    type: integer
                    description: Rounds of communication; the most of any member
                  scratchBytes:
                    type: integer
                    description: The most that any member used
                  segments:
                    type: array
                    items:
                      type: integer
                    description: Each fused segment's last tensor
                  outputShape:
                    type: array
                    items:
                      type: integer
                  outputs:
                    type: array
                    items:
                      type:
                        - array
                        - "null"
                      title: an array or null
                      items:
                        type:
                          - number
                          - string
                        title: a number, or one as a string
                    description: Of an inline job, in group order
                  error:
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
        default:
          $ref: "#/components/responses/Problem"
  /v1/collectives/plan:
    post:
      operationId: planCollective
      summary: Check a collective and say what it would use, without running it
      tags:
        - Collectives
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required:
                - op
              properties:
                op:
                  enum:
                    - allreduce
                    - reduce
                    - broadcast
                    - allgather
                    - gather
                    - scatter
                    - reducescatter
                    - alltoall
                    - alltoallv
                    - alltoallvc
                    - allgatherv
                    - reducescatterv
                    - gatheralltoallv
                    - sendrecv
                    - barrier
                dtype:
                  enum:
                    - int8
                    - int16
                    - int32
                    - int64
                    - uint8
                    - uint16
                    - uint32
                    - uint64
                    - float16
                    - bfloat16
                    - float32
                    - float64
                  description: Required, except for barrier
                group:
                  type: string
                  pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                  title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                    no "." or "-"
                  default: hccl_world_group
                reduce:
                  enum:
                    - sum
                    - prod
                    - min
                    - max
                    - avg
                    - adasum
                  default: sum
                root:
                  type: integer
                  minimum: 0
                  description: A world rank; for reduce, broadcast, gather and scatter
                from:
                  type: integer
                  minimum: 0
                  description: The world rank that sends, in sendrecv
                to:
                  type: integer
                  minimum: 0
                  description: The world rank that receives, in sendrecv
                count:
                  type: integer
                  minimum: 0
                  description: "Elements: per rank for the input of (all)gather and the output of
                    (reduce)scatter, per pair for alltoall"
                algorithm:
                  enum:
                    - direct
                    - ring
                    - halving-doubling
                    - two-level
                    - pairwise
                  description: By default chosen by size and topology
                checkFinite:
                  type: boolean
                  description: Count the NaNs and infinities in each rank's output
                timeoutMs:
                  type: integer
                  minimum: 1
                  maximum: 3600000
                  default: 30000
                engine:
                  enum:
                    - host
                    - hccl
                  description: By default the cluster's
                shape:
                  type: array
                  items:
                    type: integer
                    minimum: 0
                  maxItems: 32
                  description: Of one rank's input, in place of `count`
                counts:
                  type: array
                  items:
                    type: integer
                    minimum: 0
                  maxItems: 256
                  description: Each member's elements, for allgatherv and reducescatterv
                countMatrix:
                  type: array
                  items:
                    type: array
                    items:
                      type: integer
                      minimum: 0
                    maxItems: 256
                  maxItems: 256
                  description: "For alltoallv and alltoallvc: how much is sent, in elements, as
                    [from][to] in group order"
                sendDisplacements:
                  type: array
                  items:
                    type: array
                    items:
                      type: integer
                      minimum: 0
                    maxItems: 256
                  maxItems: 256
                  description: "For alltoallv: where a block starts in its sender's input, in
                    elements, as [from][to] in group order"
                recvDisplacements:
                  type: array
                  items:
                    type: array
                    items:
                      type: integer
                      minimum: 0
                    maxItems: 256
                  maxItems: 256
                  description: "For alltoallv: where a block starts in its receiver's output, in
                    elements, as [from][to] in group order"
                ranges:
                  type: array
                  items:
                    type: array
                    items:
                      type: array
                      items:
                        type: object
                        required:
                          - offset
                          - length
                        properties:
                          offset:
                            type: integer
                            minimum: 0
                          length:
                            type: integer
                            minimum: 0
                        additionalProperties: false
                    maxItems: 256
                  maxItems: 256
                  description: "For gatheralltoallv: bytes of the sender's input, as [from][to] in
                    group order"
                input:
                  type: object
                  required:
                    - region
                  properties:
                    region:
                      type: string
                      pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                      title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                        no "." or "-"
                    offset:
                      type: integer
                      minimum: 0
                      description: In bytes
                  additionalProperties: false
                output:
                  type: object
                  required:
                    - region
                  properties:
                    region:
                      type: string
                      pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                      title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                        no "." or "-"
                    offset:
                      type: integer
                      minimum: 0
                      description: In bytes
                  additionalProperties: false
                inputs:
                  type: array
                  items:
                    type:
                      - array
                      - "null"
                    title: an array or null
                    items:
                      type:
                        - number
                        - string
                      title: a number, or one as a string
                  maxItems: 256
                  description: "Inline: an array per member, or null where the op reads none"
                tensors:
                  type: array
                  items:
                    type: object
                    required:
                      - region
                      - count
                    properties:
                      region:
                        type: string
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                        title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                          no "." or "-"
                      offset:
                        type: integer
                        minimum: 0
                        description: In bytes
                      count:
                        type: integer
                        minimum: 0
                    additionalProperties: false
                  minItems: 1
                  description: "A fused allreduce: each is reduced in place, in segments cut by
                    the group's fusion setting"
              additionalProperties: false
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - engine
                  - algorithm
                  - inputBytes
                  - outputBytes
                  - scratchBytes
                  - estimated
                  - fits
                properties:
                  engine:
                    enum:
                      - host
                      - hccl
                  algorithm:
                    type: string
                  steps:
                    type: integer
                    description: Rounds of communication; the most of any member
                  inputBytes:
                    type: integer
                    description: The longest of any member
                  outputBytes:
                    type: integer
                    description: The longest of any member
                  scratchBytes:
                    type: integer
                    description: The most that any member will use
                  estimated:
                    type: boolean
                    description: The engine cannot tell all that it will use
                  fits:
                    type: boolean
                    description: Every member has room now for its scratch and its tensors, and a
                      join's are within the limits
                  segments:
                    type: array
                    items:
                      type: integer
                  outputShape:
                    type: array
                    items:
                      type: integer
        default:
          $ref: "#/components/responses/Problem"
  /v1/fusion/plan:
    post:
      operationId: planFusion
      summary: Find the fusion segments that end soonest
      tags:
        - Collectives
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required:
                - gradientBytes
              properties:
                gradientBytes:
                  type: array
                  items:
                    type: integer
                    minimum: 0
                    maximum: 9007199254740991
                  minItems: 1
                  maxItems: 4096
                  description: In the order in which the backward pass produces them
                gradientMs:
                  type: array
                  items:
                    type: number
                    minimum: 0
                    maximum: 3600000
                  minItems: 1
                  maxItems: 4096
                  description: How long each takes to compute
                group:
                  type: string
                  pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                  title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                    no "." or "-"
                  default: hccl_world_group
                force:
                  enum:
                    - none
                    - size
                  description: "`size` ignores the times"
                latencyMs:
                  type: number
                  minimum: 0
                  maximum: 3600000
                  description: Of one allreduce; measured if absent
                bytesPerSecond:
                  type: number
                  minimum: 1
                  description: Of an allreduce; measured if absent
              additionalProperties: false
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - byIndex
                  - predictedMs
                  - latencyMs
                  - bytesPerSecond
                properties:
                  byIndex:
                    type: array
                    items:
                      type: integer
                    description: Each segment's last gradient
                  predictedMs:
                    type: number
                    description: From the start of the backward pass to the last segment's end
                  latencyMs:
                    type: number
                  bytesPerSecond:
                    type: number
        default:
          $ref: "#/components/responses/Problem"
  /v1/collectives/{key}/join:
    post:
      operationId: joinCollective
      summary: Give this rank's input to a collective, and get its output once every
        member has joined
      tags:
        - Collectives
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema:
              type: string
              format: binary
      parameters:
        - schema:
            enum:
              - allreduce
              - reduce
              - broadcast
              - allgather
              - gather
              - scatter
              - reducescatter
              - alltoall
              - alltoallv
              - alltoallvc
              - allgatherv
              - reducescatterv
              - gatheralltoallv
              - sendrecv
              - barrier
          in: query
          name: op
          required: true
        - schema:
            enum:
              - int8
              - int16
              - int32
              - int64
              - uint8
              - uint16
              - uint32
              - uint64
              - float16
              - bfloat16
              - float32
              - float64
          in: query
          name: dtype
          required: false
          description: Required, except for barrier
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
            default: hccl_world_group
          in: query
          name: group
          required: false
        - schema:
            enum:
              - sum
              - prod
              - min
              - max
              - avg
              - adasum
            default: sum
          in: query
          name: reduce
          required: false
        - schema:
            type: integer
            minimum: 0
          in: query
          name: root
          required: false
          description: A world rank; for reduce, broadcast, gather and scatter
        - schema:
            type: integer
            minimum: 0
          in: query
          name: from
          required: false
          description: The world rank that sends, in sendrecv
        - schema:
            type: integer
            minimum: 0
          in: query
          name: to
          required: false
          description: The world rank that receives, in sendrecv
        - schema:
            type: integer
            minimum: 0
          in: query
          name: count
          required: false
          description: "Elements: per rank for the input of (all)gather and the output of
            (reduce)scatter, per pair for alltoall"
        - schema:
            enum:
              - direct
              - ring
              - halving-doubling
              - two-level
              - pairwise
          in: query
          name: algorithm
          required: false
          description: By default chosen by size and topology
        - schema:
            type: boolean
          in: query
          name: checkFinite
          required: false
          description: Count the NaNs and infinities in each rank's output
        - schema:
            type: integer
            minimum: 1
            maximum: 3600000
            default: 30000
          in: query
          name: timeoutMs
          required: false
        - schema:
            enum:
              - host
              - hccl
          in: query
          name: engine
          required: false
          description: By default the cluster's
        - schema:
            type: string
          in: query
          name: shape
          required: false
          description: As in the JSON body; a flat list may also be written 1,2,3
        - schema:
            type: string
          in: query
          name: counts
          required: false
          description: As in the JSON body; a flat list may also be written 1,2,3
        - schema:
            type: string
          in: query
          name: countMatrix
          required: false
          description: As in the JSON body; a flat list may also be written 1,2,3
        - schema:
            type: string
          in: query
          name: sendDisplacements
          required: false
          description: As in the JSON body; a flat list may also be written 1,2,3
        - schema:
            type: string
          in: query
          name: recvDisplacements
          required: false
          description: As in the JSON body; a flat list may also be written 1,2,3
        - schema:
            type: string
          in: query
          name: ranges
          required: false
          description: As in the JSON body; a flat list may also be written 1,2,3
        - schema:
            type: integer
            minimum: -9007199254740991
            maximum: 9007199254740991
          in: query
          name: round
          required: true
          description: Joins of different rounds never meet; give the training step
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: key
          required: true
      responses:
        "200":
          description: This rank's output
          headers:
            hcomd-job:
              schema:
                type: string
              description: The job's id
            hcomd-output-shape:
              schema:
                type: string
              description: With `shape`; as 4,3
            hcomd-non-finite:
              schema:
                type: integer
              description: "With `checkFinite`: NaNs and infinities in the output"
            hcomd-first-non-finite:
              schema:
                type: integer
              description: The index of the first, if there is one
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
        default:
          $ref: "#/components/responses/Problem"
  /v1/jobs:
    get:
      operationId: listJobs
      summary: List the jobs of every rank in reach, newest first
      tags:
        - Jobs
      parameters:
        - schema:
            enum:
              - queued
              - running
              - succeeded
              - failed
              - cancelled
          in: query
          name: state
          required: false
        - schema:
            type: integer
            minimum: 1
            maximum: 1000
            default: 100
          in: query
          name: limit
          required: false
        - schema:
            type: string
            maxLength: 100
          in: query
          name: cursor
          required: false
          description: The `next` of the page before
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
                        - id
                        - kind
                        - op
                        - engine
                        - state
                        - ranks
                        - acceptedAt
                        - elapsedMs
                      properties:
                        id:
                          type: string
                        kind:
                          type: string
                          description: "`collective` or `transfer`"
                        op:
                          type: string
                          description: The collective's op or the transfer's type
                        group:
                          type: string
                        engine:
                          enum:
                            - host
                            - hccl
                        algorithm:
                          type: string
                        state:
                          enum:
                            - queued
                            - running
                            - succeeded
                            - failed
                            - cancelled
                        ranks:
                          type: array
                          items:
                            type: object
                            required:
                              - rank
                              - doneBytes
                              - totalBytes
                            properties:
                              rank:
                                type: integer
                              doneBytes:
                                type: integer
                              totalBytes:
                                type: integer
                                description: The longer of this rank's input and output
                              nonFinite:
                                type: object
                                required:
                                  - count
                                properties:
                                  count:
                                    type: integer
                                  firstIndex:
                                    type: integer
                                description: "With `checkFinite`: the NaNs and infinities in this rank's output"
                        acceptedAt:
                          type: string
                          description: ISO 8601, by the accepting rank's clock
                        elapsedMs:
                          type: number
                          description: Since it was accepted, until it ended
                        prepareMs:
                          type: number
                          description: Checking and staging on the members
                        queueMs:
                          type: number
                          description: Taking the members' slots
                        runMs:
                          type: number
                          description: In the engine
                        steps:
                          type: integer
                          description: Rounds of communication; the most of any member
                        scratchBytes:
                          type: integer
                          description: The most that any member used
                        segments:
                          type: array
                          items:
                            type: integer
                          description: Each fused segment's last tensor
                        outputShape:
                          type: array
                          items:
                            type: integer
                        outputs:
                          type: array
                          items:
                            type:
                              - array
                              - "null"
                            title: an array or null
                            items:
                              type:
                                - number
                                - string
                              title: a number, or one as a string
                          description: Of an inline job, in group order
                        error:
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
                  next:
                    type: string
        default:
          $ref: "#/components/responses/Problem"
  /v1/jobs/{id}:
    get:
      operationId: getJob
      summary: Describe a job
      tags:
        - Jobs
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - id
                  - kind
                  - op
                  - engine
                  - state
                  - ranks
                  - acceptedAt
                  - elapsedMs
                properties:
                  id:
                    type: string
                  kind:
                    type: string
                    description: "`collective` or `transfer`"
                  op:
                    type: string
                    description: The collective's op or the transfer's type
                  group:
                    type: string
                  engine:
                    enum:
                      - host
                      - hccl
                  algorithm:
                    type: string
                  state:
                    enum:
                      - queued
                      - running
                      - succeeded
                      - failed
                      - cancelled
                  ranks:
                    type: array
                    items:
                      type: object
                      required:
                        - rank
                        - doneBytes
                        - totalBytes
                      properties:
                        rank:
                          type: integer
                        doneBytes:
                          type: integer
                        totalBytes:
                          type: integer
                          description: The longer of this rank's input and output
                        nonFinite:
                          type: object
                          required:
                            - count
                          properties:
                            count:
                              type: integer
                            firstIndex:
                              type: integer
                          description: "With `checkFinite`: the NaNs and infinities in this rank's output"
                  acceptedAt:
                    type: string
                    description: ISO 8601, by the accepting rank's clock
                  elapsedMs:
                    type: number
                    description: Since it was accepted, until it ended
                  prepareMs:
                    type: number
                    description: Checking and staging on the members
                  queueMs:
                    type: number
                    description: Taking the members' slots
                  runMs:
                    type: number
                    description: In the engine
                  steps:
                    type: integer
                    description: Rounds of communication; the most of any member
                  scratchBytes:
                    type: integer
                    description: The most that any member used
                  segments:
                    type: array
                    items:
                      type: integer
                    description: Each fused segment's last tensor
                  outputShape:
                    type: array
                    items:
                      type: integer
                  outputs:
                    type: array
                    items:
                      type:
                        - array
                        - "null"
                      title: an array or null
                      items:
                        type:
                          - number
                          - string
                        title: a number, or one as a string
                    description: Of an inline job, in group order
                  error:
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
        default:
          $ref: "#/components/responses/Problem"
  /v1/jobs/{id}/cancel:
    post:
      operationId: cancelJob
      summary: Cancel a queued or running job
      tags:
        - Jobs
      description: Answers once the job has ended. One that had ended already keeps
        its state.
      parameters:
        - schema:
            type: string
          in: path
          name: id
          required: true
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - id
                  - kind
                  - op
                  - engine
                  - state
                  - ranks
                  - acceptedAt
                  - elapsedMs
                properties:
                  id:
                    type: string
                  kind:
                    type: string
                    description: "`collective` or `transfer`"
                  op:
                    type: string
                    description: The collective's op or the transfer's type
                  group:
                    type: string
                  engine:
                    enum:
                      - host
                      - hccl
                  algorithm:
                    type: string
                  state:
                    enum:
                      - queued
                      - running
                      - succeeded
                      - failed
                      - cancelled
                  ranks:
                    type: array
                    items:
                      type: object
                      required:
                        - rank
                        - doneBytes
                        - totalBytes
                      properties:
                        rank:
                          type: integer
                        doneBytes:
                          type: integer
                        totalBytes:
                          type: integer
                          description: The longer of this rank's input and output
                        nonFinite:
                          type: object
                          required:
                            - count
                          properties:
                            count:
                              type: integer
                            firstIndex:
                              type: integer
                          description: "With `checkFinite`: the NaNs and infinities in this rank's output"
                  acceptedAt:
                    type: string
                    description: ISO 8601, by the accepting rank's clock
                  elapsedMs:
                    type: number
                    description: Since it was accepted, until it ended
                  prepareMs:
                    type: number
                    description: Checking and staging on the members
                  queueMs:
                    type: number
                    description: Taking the members' slots
                  runMs:
                    type: number
                    description: In the engine
                  steps:
                    type: integer
                    description: Rounds of communication; the most of any member
                  scratchBytes:
                    type: integer
                    description: The most that any member used
                  segments:
                    type: array
                    items:
                      type: integer
                    description: Each fused segment's last tensor
                  outputShape:
                    type: array
                    items:
                      type: integer
                  outputs:
                    type: array
                    items:
                      type:
                        - array
                        - "null"
                      title: an array or null
                      items:
                        type:
                          - number
                          - string
                        title: a number, or one as a string
                    description: Of an inline job, in group order
                  error:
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
        default:
          $ref: "#/components/responses/Problem"
  /v1/events:
    get:
      operationId: watchEvents
      summary: "WebSocket: the whole cluster's jobs, ranks and messages, live"
      tags:
        - WebSockets
      description: A watcher that falls behind skips progress, and is closed with 1013
        if that is not enough.
      parameters:
        - schema:
            type: string
          in: query
          name: job
          required: false
          description: Only this job, starting with its present state
        - schema:
            type: integer
            minimum: 0
          in: query
          name: after
          required: false
          description: Replay what followed this `seq`
      responses:
        "101":
          description: Each text frame is one event
          content:
            application/json:
              schema:
                anyOf:
                  - type: object
                    required:
                      - seq
                      - type
                      - job
                    properties:
                      seq:
                        type: integer
                        description: Rises with each of this rank's events; give it as `after` to resume
                      type:
                        type: string
                        enum:
                          - job
                      job:
                        type: object
                        required:
                          - id
                          - kind
                          - op
                          - engine
                          - state
                          - ranks
                          - acceptedAt
                          - elapsedMs
                        properties:
                          id:
                            type: string
                          kind:
                            type: string
                            description: "`collective` or `transfer`"
                          op:
                            type: string
                            description: The collective's op or the transfer's type
                          group:
                            type: string
                          engine:
                            enum:
                              - host
                              - hccl
                          algorithm:
                            type: string
                          state:
                            enum:
                              - queued
                              - running
                              - succeeded
                              - failed
                              - cancelled
                          ranks:
                            type: array
                            items:
                              type: object
                              required:
                                - rank
                                - doneBytes
                                - totalBytes
                              properties:
                                rank:
                                  type: integer
                                doneBytes:
                                  type: integer
                                totalBytes:
                                  type: integer
                                  description: The longer of this rank's input and output
                                nonFinite:
                                  type: object
                                  required:
                                    - count
                                  properties:
                                    count:
                                      type: integer
                                    firstIndex:
                                      type: integer
                                  description: "With `checkFinite`: the NaNs and infinities in this rank's output"
                          acceptedAt:
                            type: string
                            description: ISO 8601, by the accepting rank's clock
                          elapsedMs:
                            type: number
                            description: Since it was accepted, until it ended
                          prepareMs:
                            type: number
                            description: Checking and staging on the members
                          queueMs:
                            type: number
                            description: Taking the members' slots
                          runMs:
                            type: number
                            description: In the engine
                          steps:
                            type: integer
                            description: Rounds of communication; the most of any member
                          scratchBytes:
                            type: integer
                            description: The most that any member used
                          segments:
                            type: array
                            items:
                              type: integer
                            description: Each fused segment's last tensor
                          outputShape:
                            type: array
                            items:
                              type: integer
                          outputs:
                            type: array
                            items:
                              type:
                                - array
                                - "null"
                              title: an array or null
                              items:
                                type:
                                  - number
                                  - string
                                title: a number, or one as a string
                            description: Of an inline job, in group order
                          error:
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
                  - type: object
                    required:
                      - seq
                      - type
                      - rank
                      - state
                    properties:
                      seq:
                        type: integer
                        description: Rises with each of this rank's events; give it as `after` to resume
                      type:
                        type: string
                        enum:
                          - rank
                      rank:
                        type: integer
                      state:
                        enum:
                          - starting
                          - up
                          - down
                  - type: object
                    required:
                      - seq
                      - type
                      - event
                      - group
                      - source
                      - to
                      - tag
                    properties:
                      seq:
                        type: integer
                      type:
                        type: string
                        enum:
                          - message
                      event:
                        enum:
                          - sendComplete
                          - receiveRequest
                          - receiveComplete
                          - congestionRelief
                      group:
                        type: string
                      source:
                        type: integer
                      to:
                        type: integer
                      tag:
                        type: integer
                      id:
                        type: string
                      bytes:
                        type: integer
                  - type: object
                    required:
                      - seq
                      - type
                    properties:
                      seq:
                        type: integer
                        description: Rises with each of this rank's events; give it as `after` to resume
                      type:
                        type: string
                        enum:
                          - gap
                    description: What followed `after` is no longer kept. Read the present state;
                      live events follow.
        default:
          $ref: "#/components/responses/Problem"
  /v1/messages:
    post:
      operationId: sendMessage
      summary: Put a message from this rank in another rank's mailbox
      tags:
        - Messages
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
            maximum: 255
          in: query
          name: to
          required: true
        - schema:
            type: integer
            minimum: 0
            maximum: 1073741823
            default: 0
          in: query
          name: tag
          required: false
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
            default: hccl_world_group
          in: query
          name: group
          required: false
        - schema:
            type: integer
            minimum: 1
            maximum: 64
            default: 64
          in: query
          name: credits
          required: false
          description: BUSY if this many messages of this group, source and tag are not
            yet received
        - schema:
            type: string
            minLength: 1
            maxLength: 255
          in: header
          name: idempotency-key
          required: false
      responses:
        "204":
          description: Done
        default:
          $ref: "#/components/responses/Problem"
  /v1/messages/probe:
    post:
      operationId: probeMessage
      summary: Wait for a message, and leave it in the mailbox
      tags:
        - Messages
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                source:
                  type: integer
                  minimum: 0
                  maximum: 255
                  description: By default, any
                tag:
                  type: integer
                  minimum: 0
                  maximum: 1073741823
                  description: By default, any
                group:
                  type: string
                  pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                  title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                    no "." or "-"
                  default: hccl_world_group
                timeoutMs:
                  type: integer
                  minimum: 0
                  maximum: 3600000
                  default: 30000
                  description: 0 does not wait
              additionalProperties: false
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - id
                  - source
                  - tag
                  - bytes
                properties:
                  id:
                    type: string
                  source:
                    type: integer
                  tag:
                    type: integer
                  bytes:
                    type: integer
        default:
          $ref: "#/components/responses/Problem"
  /v1/messages/receive:
    post:
      operationId: receiveMessage
      summary: Wait for a message, and take it
      tags:
        - Messages
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                source:
                  type: integer
                  minimum: 0
                  maximum: 255
                  description: By default, any
                tag:
                  type: integer
                  minimum: 0
                  maximum: 1073741823
                  description: By default, any
                group:
                  type: string
                  pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                  title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                    no "." or "-"
                  default: hccl_world_group
                timeoutMs:
                  type: integer
                  minimum: 0
                  maximum: 3600000
                  default: 30000
                  description: 0 does not wait
                id:
                  type: string
                  maxLength: 64
                  description: From a probe; goes alone. Such a receive can be repeated
              additionalProperties: false
      responses:
        "200":
          description: The message's bytes
          headers:
            hcomd-message-id:
              schema:
                type: string
            hcomd-source:
              schema:
                type: integer
            hcomd-tag:
              schema:
                type: integer
            hcomd-repeated:
              schema:
                type: boolean
              description: Another receive took this message first
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
        default:
          $ref: "#/components/responses/Problem"
  /v1/rpc:
    get:
      operationId: callOverSocket
      summary: "WebSocket: lookups, writes, collectives and transfers, many at a time"
      tags:
        - WebSockets
      description: The client sends the messages of `x-client-message`. A text frame
        is JSON. A binary frame is safetensors, with that JSON under the
        metadata key `request`; a reply that carries tensors has the same form.
      x-client-message:
        type: object
        required:
          - id
          - call
        properties:
          id:
            anyOf:
              - type: number
              - type: string
                maxLength: 255
            title: a number or a string of at most 255 characters
            description: The client's own, repeated in the reply
          call:
            enum:
              - lookup
              - write
              - collective
              - transfer
          table:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          body:
            type: object
            description: The JSON body of the call's HTTP route; in a binary frame, without
              the arrays that are tensors
          idempotencyKey:
            type: string
            minLength: 1
            maxLength: 255
        additionalProperties: false
      responses:
        "101":
          description: One reply per request, in any order
          content:
            application/json:
              schema:
                anyOf:
                  - type: object
                    required:
                      - id
                      - result
                    properties:
                      id:
                        anyOf:
                          - type: number
                          - type: string
                            maxLength: 255
                        title: a number or a string of at most 255 characters
                        description: The client's own, repeated in the reply
                      result:
                        type: object
                        description: The HTTP route's reply; for a job, once it has ended
                  - type: object
                    required:
                      - id
                      - error
                    properties:
                      id:
                        anyOf:
                          - anyOf:
                              - type: number
                              - type: string
                                maxLength: 255
                            title: a number or a string of at most 255 characters
                            description: The client's own, repeated in the reply
                          - type: "null"
                        description: Null if it could not be read
                      error:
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
        default:
          $ref: "#/components/responses/Problem"
  /v2:
    get:
      summary: The server's name, version and extensions
      tags:
        - KServe
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - name
                  - version
                  - extensions
                properties:
                  name:
                    type: string
                  version:
                    type: string
                  extensions:
                    type: array
                    items:
                      type: string
        default:
          description: An error
          content:
            application/json:
              schema:
                type: object
                required:
                  - error
                properties:
                  error:
                    type: string
                description: An error
  /v2/health/live:
    get:
      summary: Whether the process is alive
      tags:
        - KServe
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - live
                properties:
                  live:
                    type: boolean
        default:
          description: An error
          content:
            application/json:
              schema:
                type: object
                required:
                  - error
                properties:
                  error:
                    type: string
                description: An error
  /v2/health/ready:
    get:
      summary: Whether this rank is ready
      tags:
        - KServe
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - ready
                properties:
                  ready:
                    type: boolean
        default:
          description: An error
          content:
            application/json:
              schema:
                type: object
                required:
                  - error
                properties:
                  error:
                    type: string
                description: An error
  /v2/repository/index:
    post:
      summary: List the tables as models
      tags:
        - KServe
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required:
                    - name
                    - version
                    - state
                  properties:
                    name:
                      type: string
                    version:
                      type: string
                    state:
                      type: string
        default:
          description: An error
          content:
            application/json:
              schema:
                type: object
                required:
                  - error
                properties:
                  error:
                    type: string
                description: An error
  /v2/models/{name}:
    get:
      summary: A table's input and output
      tags:
        - KServe
      parameters:
        - schema:
            type: string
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
                  - versions
                  - platform
                  - inputs
                  - outputs
                properties:
                  name:
                    type: string
                  versions:
                    type: array
                    items:
                      type: string
                  platform:
                    type: string
                  inputs:
                    type: array
                    items:
                      type: object
                      required:
                        - name
                        - datatype
                        - shape
                      properties:
                        name:
                          type: string
                        datatype:
                          type: string
                        shape:
                          type: array
                          items:
                            type: integer
                  outputs:
                    type: array
                    items:
                      type: object
                      required:
                        - name
                        - datatype
                        - shape
                      properties:
                        name:
                          type: string
                        datatype:
                          type: string
                        shape:
                          type: array
                          items:
                            type: integer
        default:
          description: An error
          content:
            application/json:
              schema:
                type: object
                required:
                  - error
                properties:
                  error:
                    type: string
                description: An error
  /v2/models/{name}/config:
    get:
      summary: A table's input and output, as a Triton model configuration
      tags:
        - KServe
      parameters:
        - schema:
            type: string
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
                  - platform
                  - max_batch_size
                  - input
                  - output
                properties:
                  name:
                    type: string
                  platform:
                    type: string
                  max_batch_size:
                    type: integer
                  input:
                    type: array
                    items:
                      type: object
                      required:
                        - name
                        - data_type
                        - dims
                      properties:
                        name:
                          type: string
                        data_type:
                          type: string
                        dims:
                          type: array
                          items:
                            type: integer
                  output:
                    type: array
                    items:
                      type: object
                      required:
                        - name
                        - data_type
                        - dims
                      properties:
                        name:
                          type: string
                        data_type:
                          type: string
                        dims:
                          type: array
                          items:
                            type: integer
        default:
          description: An error
          content:
            application/json:
              schema:
                type: object
                required:
                  - error
                properties:
                  error:
                    type: string
                description: An error
  /v2/models/{name}/ready:
    get:
      summary: Whether every shard of a table is up
      tags:
        - KServe
      parameters:
        - schema:
            type: string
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
                  - ready
                properties:
                  name:
                    type: string
                  ready:
                    type: boolean
        default:
          description: An error
          content:
            application/json:
              schema:
                type: object
                required:
                  - error
                properties:
                  error:
                    type: string
                description: An error
  /v2/models/{name}/infer:
    post:
      summary: Look up rows
      tags:
        - KServe
      description: A binary body is this JSON and then the tensor; the header
        Inference-Header-Content-Length says where the JSON ends.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required:
                - inputs
              properties:
                id:
                  type: string
                model_name:
                  type: string
                parameters:
                  type: object
                  properties:
                    binary_data_output:
                      type: boolean
                    missing:
                      enum:
                        - error
                        - zeros
                      default: error
                inputs:
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - datatype
                      - shape
                    properties:
                      name:
                        enum:
                          - KEYS
                      datatype:
                        enum:
                          - INT64
                          - UINT64
                          - BYTES
                      shape:
                        type: array
                        items:
                          type: integer
                          minimum: 0
                          maximum: 9007199254740991
                        minItems: 1
                        maxItems: 1
                        title: "[n], a flat list of keys"
                      parameters:
                        type: object
                        properties:
                          binary_data_size:
                            type: integer
                            minimum: 0
                            maximum: 9007199254740991
                      data:
                        type: array
                        items:
                          anyOf:
                            - type: integer
                            - type: string
                          title: an integer or a string
                    additionalProperties: false
                  minItems: 1
                  maxItems: 1
                  title: a list of one tensor, KEYS
                outputs:
                  type: array
                  items:
                    type: object
                    required:
                      - name
                    properties:
                      name:
                        enum:
                          - VECTORS
                      parameters:
                        type: object
                        properties:
                          binary_data:
                            type: boolean
                    additionalProperties: false
                  maxItems: 1
                  title: a list of one tensor, VECTORS
              additionalProperties: false
          application/octet-stream:
            schema:
              type: string
              format: binary
      parameters:
        - schema:
            type: string
          in: path
          name: name
          required: true
      responses:
        "200":
          description: The rows, as float32
          content:
            application/json:
              schema:
                type: object
                required:
                  - model_name
                  - model_version
                  - outputs
                properties:
                  model_name:
                    type: string
                  model_version:
                    type: string
                  id:
                    type: string
                  outputs:
                    type: array
                    items:
                      type: object
                      required:
                        - name
                        - datatype
                        - shape
                        - data
                      properties:
                        name:
                          type: string
                        datatype:
                          type: string
                        shape:
                          type: array
                          items:
                            type: integer
                        data:
                          type: array
                          items:
                            anyOf:
                              - type: number
                              - type: string
            application/octet-stream:
              schema:
                type: string
                format: binary
        default:
          description: An error
          content:
            application/json:
              schema:
                type: object
                required:
                  - error
                properties:
                  error:
                    type: string
                description: An error
  /v2/models/{name}/versions/{version}:
    get:
      summary: A table's input and output
      tags:
        - KServe
      parameters:
        - schema:
            type: string
          in: path
          name: name
          required: true
        - schema:
            type: string
          in: path
          name: version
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
                  - versions
                  - platform
                  - inputs
                  - outputs
                properties:
                  name:
                    type: string
                  versions:
                    type: array
                    items:
                      type: string
                  platform:
                    type: string
                  inputs:
                    type: array
                    items:
                      type: object
                      required:
                        - name
                        - datatype
                        - shape
                      properties:
                        name:
                          type: string
                        datatype:
                          type: string
                        shape:
                          type: array
                          items:
                            type: integer
                  outputs:
                    type: array
                    items:
                      type: object
                      required:
                        - name
                        - datatype
                        - shape
                      properties:
                        name:
                          type: string
                        datatype:
                          type: string
                        shape:
                          type: array
                          items:
                            type: integer
        default:
          description: An error
          content:
            application/json:
              schema:
                type: object
                required:
                  - error
                properties:
                  error:
                    type: string
                description: An error
  /v2/models/{name}/versions/{version}/config:
    get:
      summary: A table's input and output, as a Triton model configuration
      tags:
        - KServe
      parameters:
        - schema:
            type: string
          in: path
          name: name
          required: true
        - schema:
            type: string
          in: path
          name: version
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
                  - platform
                  - max_batch_size
                  - input
                  - output
                properties:
                  name:
                    type: string
                  platform:
                    type: string
                  max_batch_size:
                    type: integer
                  input:
                    type: array
                    items:
                      type: object
                      required:
                        - name
                        - data_type
                        - dims
                      properties:
                        name:
                          type: string
                        data_type:
                          type: string
                        dims:
                          type: array
                          items:
                            type: integer
                  output:
                    type: array
                    items:
                      type: object
                      required:
                        - name
                        - data_type
                        - dims
                      properties:
                        name:
                          type: string
                        data_type:
                          type: string
                        dims:
                          type: array
                          items:
                            type: integer
        default:
          description: An error
          content:
            application/json:
              schema:
                type: object
                required:
                  - error
                properties:
                  error:
                    type: string
                description: An error
  /v2/models/{name}/versions/{version}/ready:
    get:
      summary: Whether every shard of a table is up
      tags:
        - KServe
      parameters:
        - schema:
            type: string
          in: path
          name: name
          required: true
        - schema:
            type: string
          in: path
          name: version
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
                  - ready
                properties:
                  name:
                    type: string
                  ready:
                    type: boolean
        default:
          description: An error
          content:
            application/json:
              schema:
                type: object
                required:
                  - error
                properties:
                  error:
                    type: string
                description: An error
  /v2/models/{name}/versions/{version}/infer:
    post:
      summary: Look up rows
      tags:
        - KServe
      description: A binary body is this JSON and then the tensor; the header
        Inference-Header-Content-Length says where the JSON ends.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required:
                - inputs
              properties:
                id:
                  type: string
                model_name:
                  type: string
                parameters:
                  type: object
                  properties:
                    binary_data_output:
                      type: boolean
                    missing:
                      enum:
                        - error
                        - zeros
                      default: error
                inputs:
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - datatype
                      - shape
                    properties:
                      name:
                        enum:
                          - KEYS
                      datatype:
                        enum:
                          - INT64
                          - UINT64
                          - BYTES
                      shape:
                        type: array
                        items:
                          type: integer
                          minimum: 0
                          maximum: 9007199254740991
                        minItems: 1
                        maxItems: 1
                        title: "[n], a flat list of keys"
                      parameters:
                        type: object
                        properties:
                          binary_data_size:
                            type: integer
                            minimum: 0
                            maximum: 9007199254740991
                      data:
                        type: array
                        items:
                          anyOf:
                            - type: integer
                            - type: string
                          title: an integer or a string
                    additionalProperties: false
                  minItems: 1
                  maxItems: 1
                  title: a list of one tensor, KEYS
                outputs:
                  type: array
                  items:
                    type: object
                    required:
                      - name
                    properties:
                      name:
                        enum:
                          - VECTORS
                      parameters:
                        type: object
                        properties:
                          binary_data:
                            type: boolean
                    additionalProperties: false
                  maxItems: 1
                  title: a list of one tensor, VECTORS
              additionalProperties: false
          application/octet-stream:
            schema:
              type: string
              format: binary
      parameters:
        - schema:
            type: string
          in: path
          name: name
          required: true
        - schema:
            type: string
          in: path
          name: version
          required: true
      responses:
        "200":
          description: The rows, as float32
          content:
            application/json:
              schema:
                type: object
                required:
                  - model_name
                  - model_version
                  - outputs
                properties:
                  model_name:
                    type: string
                  model_version:
                    type: string
                  id:
                    type: string
                  outputs:
                    type: array
                    items:
                      type: object
                      required:
                        - name
                        - datatype
                        - shape
                        - data
                      properties:
                        name:
                          type: string
                        datatype:
                          type: string
                        shape:
                          type: array
                          items:
                            type: integer
                        data:
                          type: array
                          items:
                            anyOf:
                              - type: number
                              - type: string
            application/octet-stream:
              schema:
                type: string
                format: binary
        default:
          description: An error
          content:
            application/json:
              schema:
                type: object
                required:
                  - error
                properties:
                  error:
                    type: string
                description: An error
security:
  - {}
  - token: []
