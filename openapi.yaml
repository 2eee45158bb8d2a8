openapi: 3.1.0
info:
  title: hcomd
  version: 0.1.0
  description: Embedding tables, remote memory and collectives. Any rank answers
    for the whole cluster. An operation's `x-right` is the access that its token
    needs.
  license:
    name: Apache-2.0
    identifier: Apache-2.0
servers:
  - url: http://127.0.0.1:7700
    description: Any rank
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
            $ref: "#/components/schemas/Problem"
  schemas:
    Problem:
      type: object
      required:
        - type
        - status
        - title
        - code
        - detail
        - retryable
      properties:
        type:
          type: string
          description: "`urn:hcomd:error:` and the code"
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
    ClusterInfo:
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
        etcd:
          type: object
          required:
            - state
            - keeper
          properties:
            state:
              enum:
                - up
                - down
            reason:
              type: string
              description: Why it is down
            keeper:
              type: integer
              description: The rank that decides changes to the catalog
          description: With --etcd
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
              transport:
                type: string
                description: "Of a ucx link: the transports and devices that it may use"
              silentMs:
                type: integer
                description: "Of one that is not yet down: how long it has not been heard"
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
    DeviceInfo:
      type: object
      required:
        - id
        - physicalId
        - chip
        - sharesMemory
        - cann
        - communicators
        - peers
      properties:
        id:
          type: integer
          description: Its index among the devices that the rank sees
        physicalId:
          type: integer
          description: As in a rank table and in npu-smi
        chip:
          type: string
        sharesMemory:
          type: boolean
          description: Whether this CANN has the calls for a region in a worker's device
            memory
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
    TableInfo:
      type: object
      required:
        - name
        - id
        - dim
        - keyType
        - dtype
        - durable
        - replicas
        - minCopies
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
            - int8
            - int4
          default: float32
        durable:
          type: boolean
        init:
          type: object
          required:
            - type
          properties:
            type:
              enum:
                - uniform
                - normal
                - constant
            low:
              type: number
              description: uniform
            high:
              type: number
              description: uniform
            mean:
              type: number
              description: normal
            std:
              type: number
              minimum: 0
              description: normal
            seed:
              type: integer
              minimum: 0
              maximum: 9007199254740991
            value:
              type: number
              description: constant
          description: A key's initial row, which depends on the key and on these alone
          additionalProperties: false
        optimizer:
          type: object
          required:
            - type
          properties:
            type:
              enum:
                - sgd
                - adagrad
                - rowwise-adagrad
                - adam
            lr:
              type: number
              minimum: 0
              maximum: 1e+38
              description: Only a repeated PUT may leave it out
            eps:
              type: number
              minimum: 1e-30
              maximum: 1e+30
              description: Not sgd. By default 1e-10 for adagrad, else 1e-8
            initialAccumulator:
              type: number
              minimum: 0
              maximum: 1e+30
              default: 0
              description: adagrad
            beta1:
              type: number
              minimum: 0
              exclusiveMaximum: 1
              default: 0.9
              description: adam
            beta2:
              type: number
              minimum: 0
              exclusiveMaximum: 1
              default: 0.999
              description: adam
          additionalProperties: false
        ttlMs:
          type: integer
          minimum: 1
          maximum: 9007199254740991
          description: A row that has not been written for so long is deleted
        maxRows:
          type: integer
          minimum: 1
          maximum: 9007199254740991
          description: Past it, the rows written longest ago are deleted
        replicas:
          type: integer
        minCopies:
          type: integer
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
              - copies
            properties:
              rank:
                type: integer
                description: The primary's
              state:
                enum:
                  - up
                  - unavailable
                  - lost
              rowCount:
                type: integer
              bytes:
                type: integer
              copies:
                type: array
                items:
                  type: object
                  required:
                    - rank
                    - inSync
                  properties:
                    rank:
                      type: integer
                    inSync:
                      type: boolean
                      description: It has every acknowledged write
                    lag:
                      type: integer
                      description: "Of one that is not in sync: the journal entries that it lacks"
                    rowCount:
                      type: integer
                      description: "Of one that is not in sync: the rows that it has so far"
    TableDefinition:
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
            - int8
            - int4
          default: float32
        durable:
          type: boolean
          default: true
        init:
          type: object
          required:
            - type
          properties:
            type:
              enum:
                - uniform
                - normal
                - constant
            low:
              type: number
              description: uniform
            high:
              type: number
              description: uniform
            mean:
              type: number
              description: normal
            std:
              type: number
              minimum: 0
              description: normal
            seed:
              type: integer
              minimum: 0
              maximum: 9007199254740991
            value:
              type: number
              description: constant
          description: A key's initial row, which depends on the key and on these alone
          additionalProperties: false
        optimizer:
          type: object
          required:
            - type
          properties:
            type:
              enum:
                - sgd
                - adagrad
                - rowwise-adagrad
                - adam
            lr:
              type: number
              minimum: 0
              maximum: 1e+38
              description: Only a repeated PUT may leave it out
            eps:
              type: number
              minimum: 1e-30
              maximum: 1e+30
              description: Not sgd. By default 1e-10 for adagrad, else 1e-8
            initialAccumulator:
              type: number
              minimum: 0
              maximum: 1e+30
              default: 0
              description: adagrad
            beta1:
              type: number
              minimum: 0
              exclusiveMaximum: 1
              default: 0.9
              description: adam
            beta2:
              type: number
              minimum: 0
              exclusiveMaximum: 1
              default: 0.999
              description: adam
          additionalProperties: false
        ttlMs:
          type: integer
          minimum: 1
          maximum: 9007199254740991
          description: A row that has not been written for so long is deleted
        maxRows:
          type: integer
          minimum: 1
          maximum: 9007199254740991
          description: Past it, the rows written longest ago are deleted
        replicas:
          type: integer
          minimum: 1
          maximum: 8
          description: Copies of each shard; by default those of --replicas. More than 1
            needs --etcd
        minCopies:
          type: integer
          minimum: 1
          maximum: 8
          description: Writes are refused with fewer copies in sync. By default 2 from 3
            replicas on, else 1
        leaseMs:
          type: integer
          minimum: 1000
          maximum: 3600000
          description: "For staging: the table is dropped unless this PUT is repeated
            within that time, or it is renamed or swapped"
      additionalProperties: false
    TablePatch:
      type: object
      properties:
        ttlMs:
          anyOf:
            - type: integer
              minimum: 1
              maximum: 9007199254740991
              description: A row that has not been written for so long is deleted
            - type: "null"
          title: a positive integer, or null for none
        maxRows:
          anyOf:
            - type: integer
              minimum: 1
              maximum: 9007199254740991
              description: Past it, the rows written longest ago are deleted
            - type: "null"
          title: a positive integer, or null for none
        replicas:
          type: integer
          minimum: 1
          maximum: 8
          description: Copies of each shard; by default those of --replicas. More than 1
            needs --etcd
        minCopies:
          anyOf:
            - type: integer
              minimum: 1
              maximum: 8
              description: Writes are refused with fewer copies in sync. By default 2 from 3
                replicas on, else 1
            - type: "null"
          title: a positive integer, or null for the default
        optimizer:
          type: object
          required:
            - lr
          properties:
            lr:
              type: number
              minimum: 0
              maximum: 1e+38
            type:
              enum:
                - sgd
                - adagrad
                - rowwise-adagrad
                - adam
          additionalProperties: false
      additionalProperties: false
    SwapRequest:
      type: object
      required:
        - pairs
      properties:
        pairs:
          type: array
          items:
            type: array
            items:
              type: string
              pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
              title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                no "." or "-"
            minItems: 2
            maxItems: 2
          minItems: 1
          maxItems: 512
        ids:
          type: object
          additionalProperties:
            type: string
            maxLength: 255
          description: By name, the id of its table
      additionalProperties: false
    LookupBody:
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
            - init
            - skip
          default: error
        unavailable:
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
    LookupResult:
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
          description: Per key, unless missing and unavailable are both error
        unavailableRanks:
          type: array
          items:
            type: integer
          description: "With unavailable: zeros"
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
    NearestBody:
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
        keys:
          type: array
          items:
            anyOf:
              - type: integer
              - type: string
            title: an integer or a string
          description: Strings for a string table; otherwise integers, as numbers or
            decimal strings
        k:
          type: integer
          minimum: 1
          maximum: 262144
          default: 10
        metric:
          enum:
            - cosine
            - dot
            - l2
          default: cosine
      additionalProperties: false
    WriteBody:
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
            - insert
            - gradient
          default: set
        lr:
          type: number
          minimum: 0
          maximum: 1e+38
          description: In place of the optimizer's own
        scale:
          type: number
          minimum: -1e+38
          maximum: 1e+38
          default: 1
          description: Multiplies the gradients
        step:
          type: integer
          minimum: 1
          maximum: 9007199254740991
          description: Which adam needs
      additionalProperties: false
    DeleteBody:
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
    FeatureLookupBody:
      type: object
      required:
        - tables
        - values
        - lengths
      properties:
        tables:
          type: array
          items:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          minItems: 1
          maxItems: 1024
          description: A table may be named twice
        values:
          type: array
          items:
            anyOf:
              - type: integer
              - type: string
            title: an integer or a string
          description: Strings for a string table; otherwise integers, as numbers or
            decimal strings
        lengths:
          type: array
          items:
            type: integer
            minimum: 0
            maximum: 4294967295
          description: "The size of each bag in values: for each table in turn, one for
            each sample"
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
          description: "Per value, with pooling: sum"
        pooling:
          enum:
            - sum
            - mean
            - max
            - none
          default: sum
        missing:
          enum:
            - error
            - zeros
            - init
            - skip
          default: error
        unavailable:
          enum:
            - error
            - zeros
          default: error
      additionalProperties: false
    FeatureGradientBody:
      type: object
      required:
        - tables
        - values
        - lengths
        - gradients
      properties:
        tables:
          type: array
          items:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          minItems: 1
          maxItems: 1024
          description: A table may be named twice
        values:
          type: array
          items:
            anyOf:
              - type: integer
              - type: string
            title: an integer or a string
          description: Strings for a string table; otherwise integers, as numbers or
            decimal strings
        lengths:
          type: array
          items:
            type: integer
            minimum: 0
            maximum: 4294967295
          description: "The size of each bag in values: for each table in turn, one for
            each sample"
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
          description: "Per value, with pooling: sum"
        gradients:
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
        pooling:
          enum:
            - sum
            - mean
            - none
          default: sum
        missing:
          enum:
            - error
            - zeros
            - init
            - skip
          description: The lookup's. An absent key starts at its initial row, unless this
            is error or skip
        unavailable:
          enum:
            - error
            - zeros
          description: The lookup's. A gradient always needs its keys' shards
        lr:
          type: number
          minimum: 0
          maximum: 1e+38
          description: In place of the optimizer's own
        scale:
          type: number
          minimum: -1e+38
          maximum: 1e+38
          default: 1
          description: Multiplies the gradients
        step:
          type: integer
          minimum: 1
          maximum: 9007199254740991
          description: Which adam needs
      additionalProperties: false
    SnapshotInfo:
      type: object
      required:
        - id
        - takenAt
        - tables
        - ranks
      properties:
        id:
          type: string
        takenAt:
          type: string
          format: date-time
        tables:
          type: array
          items:
            type: object
            required:
              - name
              - definition
              - rowCount
            properties:
              name:
                type: string
              definition:
                $ref: "#/components/schemas/TableDefinition"
              rowCount:
                type: integer
        ranks:
          type: array
          items:
            type: object
            required:
              - rank
              - rowCount
            properties:
              rank:
                type: integer
              rowCount:
                type: integer
          description: How many rows each rank's pages have in all
    Pin:
      type: object
      required:
        - kind
        - name
        - id
        - rank
        - bytes
        - pid
        - uid
        - since
      properties:
        kind:
          enum:
            - region
            - weights
        name:
          type: string
        id:
          type: string
          description: Tells it from a later one of the same name
        version:
          type: integer
        rank:
          type: integer
        bytes:
          type: integer
        pid:
          type: integer
          description: Of the process that connected; 0 if the rank cannot see its PID
            namespace
        uid:
          type: integer
        since:
          type: string
          description: ISO 8601
      description: A process that has memory attached
    RegionInfo:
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
        attachable:
          type: boolean
          description: Left out unless it is true
        imported:
          type: boolean
          description: Its parts are workers' memory. Left out unless it is true
    RegionDefinition:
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
        attachable:
          type: boolean
          default: false
          description: Processes on a rank's machine may map its part
        key:
          type: string
          writeOnly: true
          description: "With `location: device`: this rank's part is a worker's own memory
            on its NPU. The key from aclrtIpcMemGetExportKey, in hex. It is
            never stored or shown"
        offset:
          type: integer
          minimum: 0
          maximum: 9007199254740991
          description: "With `key`: where the part starts in the exported allocation"
      additionalProperties: false
    RegionStatus:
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
        attachable:
          type: boolean
          description: Left out unless it is true
        imported:
          type: boolean
          description: Its parts are workers' memory. Left out unless it is true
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
        pins:
          type: array
          items:
            $ref: "#/components/schemas/Pin"
          description: Of an attachable region
    RegionTicket:
      type: object
      required:
        - socket
        - ticket
        - rank
        - bytes
        - generation
      properties:
        socket:
          type: string
          description: The path of a Unix socket on this rank's machine
        ticket:
          type: string
          description: Send it there, with a newline, within `attachTicketMs`. It works once
        rank:
          type: integer
        bytes:
          type: integer
        generation:
          type: string
          description: Give it in a join, which then fails if the part is no longer this one
    WeightsSummary:
      type: object
      required:
        - name
        - id
        - keep
        - durable
        - version
        - ranks
      properties:
        name:
          type: string
        id:
          type: string
        keep:
          type: integer
        durable:
          type: boolean
        version:
          type:
            - integer
            - "null"
          description: The newest
        bytes:
          type: integer
          description: Of the newest
        ranks:
          type: array
          items:
            type: object
            required:
              - rank
              - version
            properties:
              rank:
                type: integer
              version:
                type:
                  - integer
                  - "null"
                description: The newest that it holds; null for none, or if it is down
    WeightsDefinition:
      type: object
      properties:
        ranks:
          type: array
          items:
            type: integer
            minimum: 0
            maximum: 255
          minItems: 1
          uniqueItems: true
          description: By default, all
        keep:
          type: integer
          minimum: 1
          maximum: 64
          default: 2
          description: How many of the newest versions
        durable:
          type: boolean
          default: true
          description: Each rank also keeps them on its disk
      additionalProperties: false
    WeightsStatus:
      type: object
      required:
        - name
        - id
        - keep
        - durable
        - version
        - ranks
        - versions
        - pins
      properties:
        name:
          type: string
        id:
          type: string
        keep:
          type: integer
        durable:
          type: boolean
        version:
          type:
            - integer
            - "null"
          description: The newest
        bytes:
          type: integer
          description: Of the newest
        ranks:
          type: array
          items:
            type: object
            required:
              - rank
              - version
            properties:
              rank:
                type: integer
              version:
                type:
                  - integer
                  - "null"
                description: The newest that it holds; null for none, or if it is down
        versions:
          type: array
          items:
            type: object
            required:
              - version
              - bytes
              - publishedAt
            properties:
              version:
                type: integer
              bytes:
                type: integer
              publishedAt:
                type: string
                description: ISO 8601, by rank 0's clock
              metadata:
                type: object
                additionalProperties:
                  type: string
                description: The file's `__metadata__`; left out while no rank in reach holds
                  the version
          description: Those kept, oldest first
        pins:
          type: array
          items:
            $ref: "#/components/schemas/Pin"
    PublishRequest:
      type: object
      properties:
        from:
          type: integer
          minimum: 1
          maximum: 9007199254740991
          description: A kept version, to publish again under a new number
        region:
          type: string
          pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
          title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
            no "." or "-"
          description: Whose part on this rank holds a safetensors file
        offset:
          type: integer
          minimum: 0
          maximum: 9007199254740991
          description: Where the file starts; its header says where it ends
        generation:
          type: string
          maxLength: 100
          description: From attaching the region
        timeoutMs:
          type: integer
          minimum: 1
          maximum: 3600000
          default: 600000
          description: From the end of the upload
        after:
          type: array
          items:
            type: string
            maxLength: 100
          maxItems: 64
          description: Ids of jobs that must succeed first. The wait holds no slot, and
            counts against `timeoutMs`
        labels:
          type: object
          propertyNames:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          additionalProperties:
            type: string
            maxLength: 256
          maxProperties: 16
          description: The client's own, to find the job by
      additionalProperties: false
    Job:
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
          description: "`collective`, `transfer` or `weights`"
        op:
          type: string
          description: The collective's op, the transfer's type, or `publish`
        group:
          type: string
        regions:
          type: array
          items:
            type: string
          description: Those that it reads or writes
        weights:
          type: string
          description: The name that is published
        version:
          type: integer
          description: The number that it is published under
        skippedRanks:
          type: array
          items:
            type: integer
          description: Ranks of the weights that were down; they catch up by themselves
        after:
          type: array
          items:
            type: string
            maxLength: 100
          maxItems: 64
          description: Ids of jobs that must succeed first. The wait holds no slot, and
            counts against `timeoutMs`
        labels:
          type: object
          propertyNames:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          additionalProperties:
            type: string
            maxLength: 256
          maxProperties: 16
          description: The client's own, to find the job by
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
        afterMs:
          type: number
          description: Waiting for the jobs in `after`
        prepareMs:
          type: number
          description: Checking and staging on the members, unless they did that as part
            of the run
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
          $ref: "#/components/schemas/Problem"
    WeightsTicket:
      type: object
      required:
        - socket
        - ticket
        - rank
        - bytes
        - version
      properties:
        socket:
          type: string
          description: The path of a Unix socket on this rank's machine
        ticket:
          type: string
          description: Send it there, with a newline, within `attachTicketMs`. It works once
        rank:
          type: integer
        bytes:
          type: integer
        version:
          type: integer
    Fusion:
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
    Group:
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
          description: The same inputs give the same bits on every run, whatever the timing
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
          $ref: "#/components/schemas/Fusion"
    GroupDefinition:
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
          description: The same inputs give the same bits on every run, whatever the timing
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
    EngineList:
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
    Place:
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
    CollectiveRequest:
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
        after:
          type: array
          items:
            type: string
            maxLength: 100
          maxItems: 64
          description: Ids of jobs that must succeed first. The wait holds no slot, and
            counts against `timeoutMs`
        labels:
          type: object
          propertyNames:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          additionalProperties:
            type: string
            maxLength: 256
          maxProperties: 16
          description: The client's own, to find the job by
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
          $ref: "#/components/schemas/Place"
        output:
          $ref: "#/components/schemas/Place"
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
    TransferRequest:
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
                $ref: "#/components/schemas/Place"
              local:
                $ref: "#/components/schemas/Place"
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
        after:
          type: array
          items:
            type: string
            maxLength: 100
          maxItems: 64
          description: Ids of jobs that must succeed first. The wait holds no slot, and
            counts against `timeoutMs`
        labels:
          type: object
          propertyNames:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          additionalProperties:
            type: string
            maxLength: 256
          maxProperties: 16
          description: The client's own, to find the job by
      additionalProperties: false
    Plan:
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
    FusionPlanRequest:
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
    FusionPlan:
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
    JobList:
      type: object
      required:
        - items
      properties:
        items:
          type: array
          items:
            $ref: "#/components/schemas/Job"
        next:
          type: string
    JobEvent:
      type: object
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
          $ref: "#/components/schemas/Job"
    RankEvent:
      type: object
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
    ShardEvent:
      type: object
      required:
        - seq
        - type
        - table
        - shard
        - rank
        - copies
      properties:
        seq:
          type: integer
          description: Rises with each of this rank's events; give it as `after` to resume
        type:
          type: string
          enum:
            - shard
        table:
          type: string
        shard:
          type: integer
        rank:
          type: integer
          description: The primary's
        copies:
          type: array
          items:
            type: object
            required:
              - rank
              - inSync
            properties:
              rank:
                type: integer
              inSync:
                type: boolean
                description: It has every acknowledged write
              lag:
                type: integer
                description: "Of one that is not in sync: the journal entries that it lacks"
              rowCount:
                type: integer
                description: "Of one that is not in sync: the rows that it has so far"
      description: A shard has another primary, or other copies in sync
    WeightsEvent:
      type: object
      required:
        - seq
        - type
        - name
        - rank
        - version
      properties:
        seq:
          type: integer
        type:
          type: string
          enum:
            - weights
        name:
          type: string
        rank:
          type: integer
        version:
          type:
            - integer
            - "null"
          description: The newest that the rank now holds; null once it holds none
    MessageEvent:
      type: object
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
    GapEvent:
      type: object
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
    Event:
      anyOf:
        - $ref: "#/components/schemas/JobEvent"
        - $ref: "#/components/schemas/RankEvent"
        - $ref: "#/components/schemas/ShardEvent"
        - $ref: "#/components/schemas/WeightsEvent"
        - $ref: "#/components/schemas/MessageEvent"
        - $ref: "#/components/schemas/GapEvent"
    MessageStatus:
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
    InferRequest:
      type: object
      required:
        - inputs
      properties:
        id:
          anyOf:
            - type: string
            - type: "null"
          title: a string or null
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
                - init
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
                  - INT32
                  - UINT32
                  - BYTES
              shape:
                type: array
                items:
                  type: integer
                  minimum: 0
                  maximum: 9007199254740991
                minItems: 1
                maxItems: 2
                title: "[n] or [B, n]"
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
                    - anyOf:
                        - type: integer
                        - type: string
                      title: an integer or a string
                    - type: array
                      items:
                        anyOf:
                          - type: integer
                          - type: string
                        title: an integer or a string
                  title: an integer or a string, or a row of them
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
      x-right: read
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
      x-right: open
      security: []
  /readyz:
    get:
      operationId: getReadiness
      summary: Whether this rank has restored its data, joined, and brought its copies
        in sync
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
      x-right: open
      security: []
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
                $ref: "#/components/schemas/ClusterInfo"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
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
      x-right: read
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
                $ref: "#/components/schemas/DeviceInfo"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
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
                      $ref: "#/components/schemas/TableInfo"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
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
              $ref: "#/components/schemas/TableDefinition"
            example:
              dim: 2
              keyType: uint64
              optimizer:
                type: sgd
                lr: 0.1
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: items
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/TableInfo"
        "201":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/TableInfo"
        default:
          $ref: "#/components/responses/Problem"
      x-right: admin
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
          example: items
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/TableInfo"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
    patch:
      operationId: patchTable
      summary: Change a table's copies, expiry or learning rate
      tags:
        - Tables
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/TablePatch"
            example:
              optimizer:
                lr: 0.01
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: items
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/TableInfo"
        default:
          $ref: "#/components/responses/Problem"
      x-right: admin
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
          example: items
      responses:
        "204":
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      x-right: admin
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
            example:
              to: items-new
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: items
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/TableInfo"
        default:
          $ref: "#/components/responses/Problem"
      x-right: admin
  /v1/tables/{name}/discard-lost:
    post:
      operationId: discardLost
      summary: Give up a table's lost shards
      tags:
        - Tables
      description: They become as they were when the table was created, and take
        writes again.
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: items
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/TableInfo"
        default:
          $ref: "#/components/responses/Problem"
      x-right: admin
  /v1/swaps:
    post:
      operationId: swapTables
      summary: Exchange the tables under pairs of names, all at one instant
      tags:
        - Tables
      description: The same call again rolls back, so it needs an Idempotency-Key or ids.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/SwapRequest"
            example:
              pairs:
                - - items
                  - items-new
      parameters:
        - schema:
            type: string
            minLength: 1
            maxLength: 255
          in: header
          name: idempotency-key
          required: false
          example: first-swap
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                type: object
                required:
                  - ids
                properties:
                  ids:
                    type: object
                    additionalProperties:
                      type: string
                      maxLength: 255
                    description: By name, the id of its table
        default:
          $ref: "#/components/responses/Problem"
      x-right: admin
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
              $ref: "#/components/schemas/LookupBody"
            example:
              keys:
                - 1
                - 2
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
              - init
              - skip
          in: query
          name: missing
          required: false
          description: By default "error"
        - schema:
            enum:
              - error
              - zeros
          in: query
          name: unavailable
          required: false
          description: By default "error"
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
          example: items
        - schema:
            type: string
          in: header
          name: hcomd-table-id
          required: false
          description: The ids that a lookup answered with. CONFLICT if a name has another
            table by now
      responses:
        "200":
          description: The rows
          headers:
            hcomd-table-id:
              schema:
                type: string
              description: The ids of the tables that answered, with commas
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/LookupResult"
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
      x-right: read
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
                          - init
                          - skip
                        default: error
                      unavailable:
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
            example:
              lookups:
                - table: items
                  keys:
                    - 1
                    - 2
      parameters:
        - schema:
            type: string
          in: header
          name: hcomd-table-id
          required: false
          description: The ids that a lookup answered with. CONFLICT if a name has another
            table by now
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
                      $ref: "#/components/schemas/LookupResult"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
  /v1/tables/{name}/nearest:
    post:
      operationId: findNearest
      summary: Find the exact nearest rows to some vectors, or to the rows of some keys
      tags:
        - Tables
      description: A list for each query, best first, with ties by key. l2 scores are
        squared distances. With a binary body, the options go in the query
        string.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NearestBody"
            example:
              vectors:
                - - 1
                  - 2
              k: 2
          application/x-safetensors:
            schema:
              type: string
              format: binary
      parameters:
        - schema:
            type: integer
            minimum: 1
            maximum: 262144
          in: query
          name: k
          required: false
          description: By default 10
        - schema:
            enum:
              - cosine
              - dot
              - l2
          in: query
          name: metric
          required: false
          description: By default "cosine"
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: items
        - schema:
            type: string
          in: header
          name: hcomd-table-id
          required: false
          description: The ids that a lookup answered with. CONFLICT if a name has another
            table by now
      responses:
        "200":
          description: The neighbours
          headers:
            hcomd-table-id:
              schema:
                type: string
              description: The ids of the tables that answered, with commas
          content:
            application/json:
              schema:
                type: object
                required:
                  - keys
                  - scores
                properties:
                  keys:
                    type: array
                    items:
                      type: array
                      items:
                        type: string
                  scores:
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
            application/x-safetensors:
              schema:
                type: string
                format: binary
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
  /v1/tables/{name}/write:
    post:
      operationId: writeRows
      summary: Set or insert rows, add to them, or apply gradients
      tags:
        - Tables
      description: Atomic per shard, and exactly once with an Idempotency-Key. With a
        binary body, the options go in the query string.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/WriteBody"
            example:
              keys:
                - 1
                - 2
                - 3
              vectors:
                - - 1
                  - 2
                - - 3
                  - 4
                - - 5
                  - 6
          application/x-safetensors:
            schema:
              type: string
              format: binary
      parameters:
        - schema:
            enum:
              - set
              - add
              - insert
              - gradient
          in: query
          name: mode
          required: false
          description: By default "set"
        - schema:
            type: number
            minimum: 0
            maximum: 1e+38
          in: query
          name: lr
          required: false
          description: In place of the optimizer's own
        - schema:
            type: number
            minimum: -1e+38
            maximum: 1e+38
          in: query
          name: scale
          required: false
          description: Multiplies the gradients. By default 1
        - schema:
            type: integer
            minimum: 1
            maximum: 9007199254740991
          in: query
          name: step
          required: false
          description: Which adam needs
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: items
        - schema:
            type: string
            minLength: 1
            maxLength: 255
          in: header
          name: idempotency-key
          required: false
        - schema:
            type: string
          in: header
          name: hcomd-table-id
          required: false
          description: The ids that a lookup answered with. CONFLICT if a name has another
            table by now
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
                    description: The number of keys sent; for an insert, the rows added
        default:
          $ref: "#/components/responses/Problem"
      x-right: write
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
              $ref: "#/components/schemas/DeleteBody"
            example:
              keys:
                - 3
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
          example: items
        - schema:
            type: string
            minLength: 1
            maxLength: 255
          in: header
          name: idempotency-key
          required: false
        - schema:
            type: string
          in: header
          name: hcomd-table-id
          required: false
          description: The ids that a lookup answered with. CONFLICT if a name has another
            table by now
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
      x-right: write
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
            example:
              limit: 100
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
          in: query
          name: limit
          required: false
          description: A page may hold fewer. By default 1000
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: items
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
      x-right: read
  /v1/features/lookup:
    post:
      operationId: lookUpFeatures
      summary: Look up and pool a batch of features, of many tables
      tags:
        - Features
      description: A float32 row for each sample, with the tables side by side; with
        pooling none, one for each value. With a binary body, the options go in
        the query string.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/FeatureLookupBody"
            example:
              tables:
                - items
              values:
                - 1
                - 2
              lengths:
                - 2
          application/x-safetensors:
            schema:
              type: string
              format: binary
      parameters:
        - schema:
            type: string
          in: query
          name: tables
          required: false
          description: The names, with commas
        - schema:
            enum:
              - sum
              - mean
              - max
              - none
          in: query
          name: pooling
          required: false
          description: By default "sum"
        - schema:
            enum:
              - error
              - zeros
              - init
              - skip
          in: query
          name: missing
          required: false
          description: By default "error"
        - schema:
            enum:
              - error
              - zeros
          in: query
          name: unavailable
          required: false
          description: By default "error"
        - schema:
            type: string
          in: header
          name: hcomd-table-id
          required: false
          description: The ids that a lookup answered with. CONFLICT if a name has another
            table by now
      responses:
        "200":
          description: The rows
          headers:
            hcomd-table-id:
              schema:
                type: string
              description: The ids of the tables that answered, with commas
          content:
            application/json:
              schema:
                type: object
                required:
                  - vectors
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
                    description: Per key, unless missing and unavailable are both error
                  unavailableRanks:
                    type: array
                    items:
                      type: integer
                    description: "With unavailable: zeros"
            application/x-safetensors:
              schema:
                type: string
                format: binary
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
  /v1/features/gradient:
    post:
      operationId: applyFeatureGradients
      summary: Take the gradient of a lookup of features back to its rows, through
        each table's optimizer
      tags:
        - Features
      description: Atomic on each rank, and exactly once with an Idempotency-Key. With
        a binary body, the options go in the query string.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/FeatureGradientBody"
            example:
              tables:
                - items
              values:
                - 1
                - 2
              lengths:
                - 2
              gradients:
                - - 0.5
                  - 0.5
          application/x-safetensors:
            schema:
              type: string
              format: binary
      parameters:
        - schema:
            type: string
          in: query
          name: tables
          required: false
          description: The names, with commas
        - schema:
            enum:
              - sum
              - mean
              - none
          in: query
          name: pooling
          required: false
          description: By default "sum"
        - schema:
            enum:
              - error
              - zeros
              - init
              - skip
          in: query
          name: missing
          required: false
          description: The lookup's. An absent key starts at its initial row, unless this
            is error or skip
        - schema:
            enum:
              - error
              - zeros
          in: query
          name: unavailable
          required: false
          description: The lookup's. A gradient always needs its keys' shards
        - schema:
            type: number
            minimum: 0
            maximum: 1e+38
          in: query
          name: lr
          required: false
          description: In place of the optimizer's own
        - schema:
            type: number
            minimum: -1e+38
            maximum: 1e+38
          in: query
          name: scale
          required: false
          description: Multiplies the gradients. By default 1
        - schema:
            type: integer
            minimum: 1
            maximum: 9007199254740991
          in: query
          name: step
          required: false
          description: Which adam needs
        - schema:
            type: string
            minLength: 1
            maxLength: 255
          in: header
          name: idempotency-key
          required: false
        - schema:
            type: string
          in: header
          name: hcomd-table-id
          required: false
          description: The ids that a lookup answered with. CONFLICT if a name has another
            table by now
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
                    description: The number of values sent
        default:
          $ref: "#/components/responses/Problem"
      x-right: write
  /v1/snapshots:
    post:
      operationId: takeSnapshot
      summary: Hold tables as they are at one instant, to be read once
      tags:
        - Backups
      description: Writes wait for a moment, and then go on. Every rank must be up.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                tables:
                  type: array
                  items:
                    type: string
                    pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                    title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                      no "." or "-"
                  minItems: 1
                  maxItems: 1024
                  description: By default all that have no leaseMs
              additionalProperties: false
            example:
              tables:
                - items
      responses:
        "201":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/SnapshotInfo"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
  /v1/snapshots/{id}/ranks/{rank}/pages/{page}:
    get:
      operationId: readSnapshotPage
      summary: Read the next of a rank's pages of a snapshot
      tags:
        - Backups
      description: Stored rows of the table that its metadata names. Pages are read in
        order from 0; only the latest can be read again.
      parameters:
        - schema:
            type: string
            pattern: ^[0-9a-f]{16}$
            title: the id of a snapshot
          in: path
          name: id
          required: true
        - schema:
            type: integer
            minimum: 0
            maximum: 255
          in: path
          name: rank
          required: true
        - schema:
            type: integer
            minimum: 0
            maximum: 9007199254740991
          in: path
          name: page
          required: true
      responses:
        "200":
          description: One page
          content:
            application/x-safetensors:
              schema:
                type: string
                format: binary
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
  /v1/snapshots/{id}/renew:
    post:
      operationId: renewSnapshot
      summary: Keep a snapshot for snapshotIdleMs more
      tags:
        - Backups
      parameters:
        - schema:
            type: string
            pattern: ^[0-9a-f]{16}$
            title: the id of a snapshot
          in: path
          name: id
          required: true
      responses:
        "204":
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
  /v1/snapshots/{id}:
    delete:
      operationId: releaseSnapshot
      summary: Let go of a snapshot
      tags:
        - Backups
      parameters:
        - schema:
            type: string
            pattern: ^[0-9a-f]{16}$
            title: the id of a snapshot
          in: path
          name: id
          required: true
      responses:
        "204":
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
  /v1/tables/{name}/load:
    post:
      operationId: loadRows
      summary: Set rows as they are stored, with their optimizer state and times
      tags:
        - Backups
      description: The body is a snapshot's page of a table with the same definition.
        Harmless to repeat.
      requestBody:
        required: true
        content:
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
          example: items
        - schema:
            type: string
          in: header
          name: hcomd-table-id
          required: false
          description: The ids that a lookup answered with. CONFLICT if a name has another
            table by now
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
        default:
          $ref: "#/components/responses/Problem"
      x-right: write
  /v1/renames:
    post:
      operationId: renameTables
      summary: Rename several tables, all at one instant
      tags:
        - Backups
      description: Each pair is a table's name and its new one, which may be a name
        that another pair frees.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required:
                - pairs
              properties:
                pairs:
                  type: array
                  items:
                    type: array
                    items:
                      type: string
                      pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
                      title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
                        no "." or "-"
                    minItems: 2
                    maxItems: 2
                  minItems: 1
                  maxItems: 512
                ids:
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 255
                  description: By name, the id of its table
                replace:
                  type: boolean
                  default: false
              additionalProperties: false
            example:
              pairs:
                - - items-new
                  - items
              replace: true
      responses:
        "204":
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      x-right: admin
  /v1/attachments:
    get:
      operationId: listAttachments
      summary: List who has memory attached on the ranks in reach, also memory that
        has been dropped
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
                      $ref: "#/components/schemas/Pin"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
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
                      $ref: "#/components/schemas/RegionInfo"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
  /v1/regions/{name}:
    put:
      operationId: putRegion
      summary: Create a zero-filled region, or one in workers' device memory
      tags:
        - Regions
      description: "Repeating it changes nothing: a lost part stays lost until it is
        reset. With `key`, each worker sends it to its own rank."
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/RegionDefinition"
            example:
              bytes: 1024
              attachable: true
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: gradients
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
                  attachable:
                    type: boolean
                    description: Left out unless it is true
                  imported:
                    type: boolean
                    description: Its parts are workers' memory. Left out unless it is true
                  generation:
                    type: string
                    description: "With `key`: of this rank's part, for joins"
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
                  attachable:
                    type: boolean
                    description: Left out unless it is true
                  imported:
                    type: boolean
                    description: Its parts are workers' memory. Left out unless it is true
                  generation:
                    type: string
                    description: "With `key`: of this rank's part, for joins"
        default:
          $ref: "#/components/responses/Problem"
      x-right: admin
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
          example: gradients
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/RegionStatus"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
    delete:
      operationId: dropRegion
      summary: Drop a region
      tags:
        - Regions
      description: Workers' device memory may be freed once this has succeeded.
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: gradients
      responses:
        "204":
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      x-right: admin
  /v1/regions/{name}/attach:
    post:
      operationId: attachRegion
      summary: Get a ticket with which a process on this rank's machine maps this
        rank's part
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
          example: gradients
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/RegionTicket"
        default:
          $ref: "#/components/responses/Problem"
      x-right: write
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
          example: gradients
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
      x-right: write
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
          example: gradients
        - schema:
            type: integer
            minimum: 0
            maximum: 255
          in: path
          name: rank
          required: true
          example: 0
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
      x-right: write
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
          example: gradients
        - schema:
            type: integer
            minimum: 0
            maximum: 255
          in: path
          name: rank
          required: true
          example: 0
      responses:
        "204":
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      x-right: write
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
          example: gradients
        - schema:
            type: integer
            minimum: 0
            maximum: 255
          in: path
          name: rank
          required: true
          example: 0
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
      x-right: read
  /v1/weights:
    get:
      operationId: listWeights
      summary: List the weights
      tags:
        - Weights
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
                      $ref: "#/components/schemas/WeightsSummary"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
  /v1/weights/{name}:
    put:
      operationId: putWeights
      summary: Create a name for versions of weights
      tags:
        - Weights
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/WeightsDefinition"
            example:
              keep: 2
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: policy
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/WeightsStatus"
        "201":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/WeightsStatus"
        default:
          $ref: "#/components/responses/Problem"
      x-right: admin
    get:
      operationId: getWeights
      summary: "Describe weights: their versions, what each rank holds, and who has
        them attached"
      tags:
        - Weights
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: policy
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/WeightsStatus"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
    delete:
      operationId: dropWeights
      summary: Drop weights
      tags:
        - Weights
      description: A version that is attached or being downloaded stays whole until it
        is let go of.
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: policy
      responses:
        "204":
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      x-right: admin
  /v1/weights/{name}/versions:
    post:
      operationId: publishWeights
      summary: "Publish a version: a streamed file, a kept version, or a file in a
        region"
      tags:
        - Weights
      description: A body of any type but JSON is taken as the file.
      requestBody:
        required: true
        content:
          application/x-safetensors:
            schema:
              type: string
              format: binary
          application/json:
            schema:
              $ref: "#/components/schemas/PublishRequest"
            example:
              from: 1
      parameters:
        - schema:
            type: boolean
          in: query
          name: wait
          required: false
          description: "Answer when the job has ended: 200, or its error"
          example: true
        - schema:
            type: integer
            minimum: 1
            maximum: 3600000
          in: query
          name: timeoutMs
          required: false
          description: From the end of the upload. By default 600000
        - schema:
            type: string
          in: query
          name: after
          required: false
          description: Ids of jobs that must succeed first, with commas or as JSON
        - schema:
            type: string
          in: query
          name: labels
          required: false
          description: As JSON, or as run=a,step=17
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: policy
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
                $ref: "#/components/schemas/Job"
        "202":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Job"
        default:
          $ref: "#/components/responses/Problem"
      x-right: write
  /v1/weights/{name}/versions/{version}:
    get:
      operationId: readWeights
      summary: Download a version from this rank's memory
      tags:
        - Weights
      description: It takes `Range`, for one range, `If-Range` and `If-None-Match`.
      parameters:
        - schema:
            type: integer
            minimum: 1
            maximum: 9007199254740991
          in: query
          name: minVersion
          required: false
          description: "For `latest`: the oldest that will do"
        - schema:
            type: integer
            minimum: 0
            maximum: 3600000
          in: query
          name: timeoutMs
          required: false
          description: Wait this long for the version, and for the name
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: policy
        - schema:
            type: string
            pattern: ^(latest|[1-9][0-9]{0,14})$
            title: a number from 1, or "latest"
          in: path
          name: version
          required: true
          example: latest
      responses:
        "200":
          description: The file
          headers:
            hcomd-version:
              schema:
                type: integer
            etag:
              schema:
                type: string
          content:
            application/x-safetensors:
              schema:
                type: string
                format: binary
        "206":
          description: The range
          headers:
            hcomd-version:
              schema:
                type: integer
            etag:
              schema:
                type: string
          content:
            application/x-safetensors:
              schema:
                type: string
                format: binary
        "304":
          description: It still has that ETag
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
  /v1/weights/{name}/versions/{version}/attach:
    post:
      operationId: attachWeights
      summary: Get a ticket with which a process on this rank's machine maps a version
      tags:
        - Weights
      parameters:
        - schema:
            type: integer
            minimum: 1
            maximum: 9007199254740991
          in: query
          name: minVersion
          required: false
          description: "For `latest`: the oldest that will do"
        - schema:
            type: integer
            minimum: 0
            maximum: 3600000
          in: query
          name: timeoutMs
          required: false
          description: Wait this long for the version, and for the name
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: policy
        - schema:
            type: string
            pattern: ^(latest|[1-9][0-9]{0,14})$
            title: a number from 1, or "latest"
          in: path
          name: version
          required: true
          example: latest
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/WeightsTicket"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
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
                      $ref: "#/components/schemas/Group"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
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
              $ref: "#/components/schemas/GroupDefinition"
            example:
              ranks:
                - 0
                - 1
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: pair
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Group"
        "201":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Group"
        default:
          $ref: "#/components/responses/Problem"
      x-right: admin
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
          example: pair
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Group"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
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
          example: pair
      responses:
        "204":
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      x-right: admin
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
              $ref: "#/components/schemas/Fusion"
            example:
              bySize:
                - 50
                - 50
      parameters:
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: name
          required: true
          example: pair
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Fusion"
        default:
          $ref: "#/components/responses/Problem"
      x-right: admin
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
          example: pair
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Fusion"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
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
                $ref: "#/components/schemas/EngineList"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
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
              $ref: "#/components/schemas/CollectiveRequest"
            example:
              op: allreduce
              dtype: float32
              inputs:
                - - 1
                  - 2
                - - 10
                  - 20
      parameters:
        - schema:
            type: boolean
          in: query
          name: wait
          required: false
          description: "Answer when the job has ended: 200, or its error"
          example: true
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
                $ref: "#/components/schemas/Job"
        "202":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Job"
        default:
          $ref: "#/components/responses/Problem"
      x-right: write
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
              $ref: "#/components/schemas/TransferRequest"
            example:
              type: read
              rank: 0
              items:
                - remoteRank: 1
                  remote:
                    region: gradients
                    offset: 0
                  local:
                    region: gradients
                    offset: 512
                  length: 512
      parameters:
        - schema:
            type: boolean
          in: query
          name: wait
          required: false
          description: "Answer when the job has ended: 200, or its error"
          example: true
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
                $ref: "#/components/schemas/Job"
        "202":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Job"
        default:
          $ref: "#/components/responses/Problem"
      x-right: write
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
              $ref: "#/components/schemas/CollectiveRequest"
            example:
              op: allreduce
              dtype: float32
              count: 1024
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Plan"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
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
              $ref: "#/components/schemas/FusionPlanRequest"
            example:
              gradientBytes:
                - 4096
                - 65536
                - 1048576
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/FusionPlan"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
  /v1/collectives/{key}/join:
    post:
      operationId: joinCollective
      summary: Give this rank's input to a collective, and get its output once every
        member has joined
      tags:
        - Collectives
      description: With `inputRegion` or `outputRegion`, neither the request nor the
        reply has a body.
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
          example: barrier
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
          in: query
          name: group
          required: false
          description: By default "hccl_world_group"
        - schema:
            enum:
              - sum
              - prod
              - min
              - max
              - avg
              - adasum
          in: query
          name: reduce
          required: false
          description: By default "sum"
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
          in: query
          name: timeoutMs
          required: false
          description: By default 30000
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
          name: after
          required: false
          description: Ids of jobs that must succeed first, with commas or as JSON
        - schema:
            type: string
          in: query
          name: labels
          required: false
          description: As JSON, or as run=a,step=17
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: query
          name: inputRegion
          required: false
          description: "In place of the body: in this rank's part"
        - schema:
            type: integer
            minimum: 0
          in: query
          name: inputOffset
          required: false
          description: In bytes
        - schema:
            type: string
            maxLength: 100
          in: query
          name: inputGeneration
          required: false
          description: "From attaching the region: DATA_LOST unless the part is still that
            one"
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: query
          name: outputRegion
          required: false
          description: For allreduce, reduce and broadcast, by default where the input is
        - schema:
            type: integer
            minimum: 0
          in: query
          name: outputOffset
          required: false
          description: In bytes
        - schema:
            type: string
            maxLength: 100
          in: query
          name: outputGeneration
          required: false
          description: "From attaching the region: DATA_LOST unless the part is still that
            one"
        - schema:
            type: integer
            minimum: -9007199254740991
            maximum: 9007199254740991
          in: query
          name: round
          required: true
          description: Joins of different rounds never meet; give the training step
          example: 1
        - schema:
            type: string
            maxLength: 256
          in: query
          name: signature
          required: false
          description: Any text that the members must agree on, such as what this join is
            a piece of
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
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: path
          name: key
          required: true
          example: step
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
      x-right: write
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
            type: string
          in: query
          name: labels
          required: false
          description: "Only jobs with all of these: as JSON, or as run=a,step=17"
        - schema:
            type: integer
            minimum: 1
            maximum: 1000
          in: query
          name: limit
          required: false
          description: By default 100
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
                $ref: "#/components/schemas/JobList"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
  /v1/jobs/{id}:
    get:
      operationId: getJob
      summary: Describe a job
      tags:
        - Jobs
      parameters:
        - schema:
            type: boolean
          in: query
          name: wait
          required: false
          description: Answer once the job has ended, in whatever state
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
                $ref: "#/components/schemas/Job"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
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
                $ref: "#/components/schemas/Job"
        default:
          $ref: "#/components/responses/Problem"
      x-right: write
  /v1/events:
    get:
      operationId: watchEvents
      summary: "WebSocket: the whole cluster's jobs, ranks, shards, weights and
        messages, live"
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
                $ref: "#/components/schemas/Event"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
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
          example: 0
        - schema:
            type: integer
            minimum: 0
            maximum: 1073741823
          in: query
          name: tag
          required: false
          description: By default 0
        - schema:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          in: query
          name: group
          required: false
          description: By default "hccl_world_group"
        - schema:
            type: integer
            minimum: 1
            maximum: 64
          in: query
          name: credits
          required: false
          description: BUSY if this many messages of this group, source and tag are not
            yet received. By default 64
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
      x-right: write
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
            example:
              timeoutMs: 1000
      responses:
        "200":
          description: Default Response
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/MessageStatus"
        default:
          $ref: "#/components/responses/Problem"
      x-right: write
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
            example:
              timeoutMs: 1000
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
      x-right: write
  /v1/rpc:
    get:
      operationId: callOverSocket
      summary: "WebSocket: lookups, writes, collectives, joins and transfers, many at
        a time"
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
              - delete
              - nearest
              - features/lookup
              - features/gradient
              - swap
              - collective
              - transfer
              - join
          table:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
          key:
            type: string
            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,126}$
            title: a name of at most 127 letters, digits, "_", "." and "-" that starts with
              no "." or "-"
            description: Of a join, whose `body` has the fields of its query
          body:
            type: object
            description: The JSON body of the call's HTTP route; in a binary frame, without
              the arrays that are tensors
          tableIds:
            type: array
            items:
              type: string
            description: The condition that HTTP has in hcomd-table-id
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
                      tableIds:
                        type: array
                        items:
                          type: string
                        description: The tables that answered a lookup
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
                        $ref: "#/components/schemas/Problem"
        default:
          $ref: "#/components/responses/Problem"
      x-right: read
  /v2:
    get:
      operationId: getServer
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
      x-right: read
  /v2/health/live:
    get:
      operationId: getServerLiveness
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
      x-right: open
      security: []
  /v2/health/ready:
    get:
      operationId: getServerReadiness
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
      x-right: open
      security: []
  /v2/repository/index:
    post:
      operationId: listModels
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
      x-right: read
  /v2/models/{name}:
    get:
      operationId: getModel
      summary: A table's input and output
      tags:
        - KServe
      parameters:
        - schema:
            type: string
          in: path
          name: name
          required: true
          example: items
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
      x-right: read
  /v2/models/{name}/config:
    get:
      operationId: getModelConfig
      summary: A table's input and output, as a Triton model configuration
      tags:
        - KServe
      parameters:
        - schema:
            type: string
          in: path
          name: name
          required: true
          example: items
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
      x-right: read
  /v2/models/{name}/ready:
    get:
      operationId: getModelReadiness
      summary: Whether every shard of a table is up
      tags:
        - KServe
      parameters:
        - schema:
            type: string
          in: path
          name: name
          required: true
          example: items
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
      x-right: read
  /v2/models/{name}/infer:
    post:
      operationId: infer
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
              $ref: "#/components/schemas/InferRequest"
            example:
              inputs:
                - name: KEYS
                  datatype: UINT64
                  shape:
                    - 2
                  data:
                    - 1
                    - 2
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
          example: items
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
      x-right: read
  /v2/models/{name}/versions/{version}:
    get:
      operationId: getModelVersion
      summary: A table's input and output
      tags:
        - KServe
      parameters:
        - schema:
            type: string
          in: path
          name: name
          required: true
          example: items
        - schema:
            type: string
          in: path
          name: version
          required: true
          example: "1"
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
      x-right: read
  /v2/models/{name}/versions/{version}/config:
    get:
      operationId: getModelConfigVersion
      summary: A table's input and output, as a Triton model configuration
      tags:
        - KServe
      parameters:
        - schema:
            type: string
          in: path
          name: name
          required: true
          example: items
        - schema:
            type: string
          in: path
          name: version
          required: true
          example: "1"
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
      x-right: read
  /v2/models/{name}/versions/{version}/ready:
    get:
      operationId: getModelReadinessVersion
      summary: Whether every shard of a table is up
      tags:
        - KServe
      parameters:
        - schema:
            type: string
          in: path
          name: name
          required: true
          example: items
        - schema:
            type: string
          in: path
          name: version
          required: true
          example: "1"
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
      x-right: read
  /v2/models/{name}/versions/{version}/infer:
    post:
      operationId: inferVersion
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
              $ref: "#/components/schemas/InferRequest"
            example:
              inputs:
                - name: KEYS
                  datatype: UINT64
                  shape:
                    - 2
                  data:
                    - 1
                    - 2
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
          example: items
        - schema:
            type: string
          in: path
          name: version
          required: true
          example: "1"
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
      x-right: read
security:
  - {}
  - token: []
tags:
  - name: Tables
    description: Embedding tables and their rows
  - name: Features
    description: Lookups and gradients of many tables at once
  - name: Regions
    description: Registered memory on each rank
  - name: Weights
    description: Versions of a model's weights
  - name: Groups
    description: Sets of ranks
  - name: Collectives
    description: Starting, joining and planning them
  - name: Jobs
    description: What has been started
  - name: Messages
    description: Tagged bytes between ranks
  - name: Backups
    description: What hcomd backup and restore use
  - name: WebSockets
    description: Events, and calls over one socket
  - name: Cluster
    description: Ranks, health and limits
  - name: KServe
    description: Tables as models of the Open Inference Protocol
