$schema: https://json-schema.org/draft/2020-12/schema
description: A row of the control sheet, which is one region of known state.
type: object
additionalProperties: false
required: [chrom, state]
properties:
  chrom: {type: string, description: The contig.}
  start: {type: integer, minimum: 0, maximum: 2147483646, default: 0, description: 0-based start.}
  end:
    type: integer
    minimum: 1
    maximum: 2147483647
    default: 2147483647
    description: Exclusive end. Empty means the end of the contig.
  state: {enum: [C, 5mC, 5hmC], description: The state of its cytosines.}
  purity:
    type: number
    exclusiveMinimum: 0.5
    maximum: 1
    description: The fraction of its cytosines that have that state. The default is 0.998, or 0.9 for 5hmC.
  strand: {enum: ["+", "-", "."], default: ".", description: Only the cytosines of this strand.}
  context: {enum: [CG, CHG, CHH, CH, any], default: any, description: Only the cytosines in this context.}
  assay: {type: string, description: Only in libraries of this assay.}
  library: {type: string, description: Only in this library.}
