$schema: https://json-schema.org/draft/2020-12/schema
description: A row of the library sheet, which is one file. Any key of the config's `counting` is a column too.
type: object
additionalProperties: false
required: [sample, assay, path]
properties:
  sample: {type: string, description: An id from the sample sheet.}
  assay: {type: string, description: "BS, oxBS, TAB, EM-seq, ACE-seq, TAPS, TAPS-beta, CAPS, or one of the config's."}
  path: {type: string, description: "A BAM, CRAM or SAM file, or a count table."}
  library:
    type: string
    maxLength: 120
    description: Rows that share one are lanes, and are summed. The default is SAMPLE.ASSAY.
  exclude: {type: boolean, default: false, description: Exclude this row.}
  format:
    enum: [bam, cram, sam, cov, cytosine_report, methyldackel, methylkit, dnmtools, bedmethyl, hydroxa]
    description: The format of `path`, if it cannot be inferred from the file name.
  inverted:
    type: boolean
    description: The table's "methylated" column counts reads that show T. A TAPS-like table must state it.
  control_path: {type: string, description: "The library's controls, if they were aligned separately."}
  readout_C: {type: number, minimum: 0, maximum: 1, description: Known probability that C is read as C.}
  readout_5mC: {type: number, minimum: 0, maximum: 1, description: Known probability that 5mC is read as C.}
  readout_5hmC: {type: number, minimum: 0, maximum: 1, description: Known probability that 5hmC is read as C.}
