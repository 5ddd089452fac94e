$schema: https://json-schema.org/draft/2020-12/schema
description: A row of the sample sheet, or of a design matrix. Other columns are covariates.
type: object
required: [sample]
properties:
  sample: {type: string, maxLength: 100, description: "The sample's id, which is always text."}
additionalProperties: {type: string}
