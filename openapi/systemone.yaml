openapi: 3.1.0
info:
  title: System One
  version: "2026-11-12"
  description: >-
    The wire format this SDK speaks: Open System One 2026-11-07 with the additions through 2026-11-12
    (any endpoint URL, compressed and multipart bodies, file assets, refusals). The format is defined by
    the Open System One project; the descriptions here are this project's. Rules that compare an
    answer with its question are beyond JSON Schema, and are in docs/validation.md.
security:
  - bearer: []
  - {}
paths:
  /v1/systemone:
    post:
      operationId: ask
      summary: Ask questions about one state
      description: This path is customary. A server may offer the operation at any URL.
      parameters:
        - name: Content-Encoding
          in: header
          description: Set when the body is compressed.
          schema: {type: string, enum: [gzip, x-gzip, zstd]}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Request"}
          multipart/form-data:
            schema:
              description: The `request` part comes first, then one part for each asset.
              type: object
              required: [request]
              properties:
                request: {$ref: "#/components/schemas/Request"}
              additionalProperties: {type: string, contentMediaType: application/octet-stream}
            encoding:
              request: {contentType: application/json}
      responses:
        "200":
          description: Every question was answered.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Response"}
        "400": {$ref: "#/components/responses/Failure"}
        "422": {$ref: "#/components/responses/Failure"}
        default:
          description: Any other failure. Its body is up to the server.
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  responses:
    Failure:
      description: The request is invalid or unsupported (400), or the model declined it (422).
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ErrorResponse"}
  schemas:
    # Scalars
    Content:
      description: Plain text, or a JSON object or array.
      anyOf:
        - {type: string}
        - {type: object, additionalProperties: true}
        - {type: array, items: {}}
    OptionalContent:
      anyOf: [{$ref: "#/components/schemas/Content"}, {type: "null"}]
    Probability: {type: number, minimum: 0, maximum: 1}
    Count:
      description: A whole number from zero, whether written 7 or 7.0.
      type: number
      multipleOf: 1
      minimum: 0
    Numeric:
      description: Any number. Integers are listed apart so that readers keep all their digits.
      anyOf: [{type: integer}, {type: number}]
    DateText:
      type: string
      format: date
      pattern: "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"
    TimeText:
      description: A clock time on the 24-hour clock. Seconds are optional, and there is no zone.
      type: string
      pattern: "^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$"
    DateTimeText:
      description: ISO 8601. It has an offset only if the state had one.
      type: string
      pattern: '^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]+)?)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])?$'
    Point:
      description: A position on an estimate's axis, which is numeric or a calendar.
      anyOf: [{$ref: "#/components/schemas/Numeric"}, {$ref: "#/components/schemas/DateText"}]
    Span:
      description: Start and exclusive end, in code points, of `state_text` if the reply has it, else of `state`.
      type: array
      minItems: 2
      maxItems: 2
      items: {$ref: "#/components/schemas/Count"}
    OptionalSpan:
      anyOf: [{$ref: "#/components/schemas/Span"}, {type: "null"}]
    Decimals: {description: The most digits allowed after the point., type: integer, minimum: 0, maximum: 6}
    DurationUnit: {type: string, enum: [seconds, minutes, hours, days, weeks, months, years]}
    ExtensionType:
      description: "`owner:type`, in lower case."
      type: string
      pattern: "^[a-z0-9][a-z0-9-]*:[a-z0-9][a-z0-9_-]*$"

    # Requests
    RequestContext:
      description: All of a request but its questions.
      type: object
      required: [model, state]
      properties:
        model: {type: string, description: A model's name or alias.}
        state: {$ref: "#/components/schemas/Content"}
        reference_date:
          $ref: "#/components/schemas/DateText"
          description: The day from which words like "tomorrow" count.
        assets:
          description: Media by placeholder. A placeholder in the state, instructions or criteria stands for its asset.
          type: object
          minProperties: 1
          additionalProperties:
            anyOf: [{$ref: "#/components/schemas/ImageAsset"}, {$ref: "#/components/schemas/FileAsset"}]
    Request:
      allOf: [{$ref: "#/components/schemas/RequestContext"}]
      type: object
      required: [questions]
      properties:
        questions:
          type: object
          minProperties: 1
          additionalProperties: {$ref: "#/components/schemas/Question"}
    AssetBytes:
      type: object
      properties:
        data_base64: {type: string, description: The bytes inline.}
        part: {type: string, description: The multipart part that has the bytes. It wins over `data_base64`.}
    ImageAsset:
      allOf: [{$ref: "#/components/schemas/AssetBytes"}]
      type: object
      properties:
        type: {type: string, const: image}
        format: {type: string, enum: [png, jpg, jpeg, webp]}
      if: {not: {required: [part]}}
      then: {required: [format, data_base64]}
    FileAsset:
      description: Any file. One in PNG, JPEG or WebP counts as an image.
      allOf: [{$ref: "#/components/schemas/AssetBytes"}]
      type: object
      required: [type, media_type]
      properties:
        type: {type: string, const: file}
        media_type:
          description: Lower case, with no parameters.
          type: string
          pattern: "^[a-z0-9][a-z0-9!#$&^_.+-]*/[a-z0-9][a-z0-9!#$&^_.+-]*$"
      if: {not: {required: [part]}}
      then: {required: [data_base64]}

    # Questions
    Question:
      oneOf:
        - $ref: "#/components/schemas/NoulQuestion"
        - $ref: "#/components/schemas/ChoiceQuestion"
        - $ref: "#/components/schemas/ScoreQuestion"
        - $ref: "#/components/schemas/BoxQuestion"
        - $ref: "#/components/schemas/TextQuestion"
        - $ref: "#/components/schemas/NumberQuestion"
        - $ref: "#/components/schemas/DateQuestion"
        - $ref: "#/components/schemas/TimeQuestion"
        - $ref: "#/components/schemas/DateTimeQuestion"
        - $ref: "#/components/schemas/DurationQuestion"
        - $ref: "#/components/schemas/ListQuestion"
        - $ref: "#/components/schemas/EstimateQuestion"
        - $ref: "#/components/schemas/ForecastQuestion"
        - $ref: "#/components/schemas/ExtensionQuestion"
    CoreQuestion:
      type: object
      properties:
        instructions: {$ref: "#/components/schemas/OptionalContent"}
    NoulCriteria:
      description: What makes the answer yes, and what makes it no.
      type: object
      properties:
        "true": {$ref: "#/components/schemas/OptionalContent"}
        "false": {$ref: "#/components/schemas/OptionalContent"}
    NoulQuestion:
      description: Yes or no?
      allOf: [{$ref: "#/components/schemas/CoreQuestion"}]
      type: object
      required: [type]
      properties:
        type: {type: string, const: noul}
        criteria:
          anyOf: [{$ref: "#/components/schemas/NoulCriteria"}, {type: "null"}]
    ChoiceQuestion:
      description: Which one of these?
      allOf: [{$ref: "#/components/schemas/CoreQuestion"}]
      type: object
      required: [type, criteria]
      properties:
        type: {type: string, const: choice}
        criteria:
          description: Each option's label, with a description or null.
          type: object
          minProperties: 1
          maxProperties: 255
          additionalProperties: {$ref: "#/components/schemas/OptionalContent"}
    ScoreQuestion:
      description: Where on this scale?
      allOf: [{$ref: "#/components/schemas/CoreQuestion"}]
      type: object
      required: [type, criteria]
      properties:
        type: {type: string, const: score}
        criteria:
          description: The levels from low to high. The first is level 0.
          type: array
          minItems: 1
          maxItems: 10
          items: {$ref: "#/components/schemas/Content"}
    BoxQuestion:
      description: Where in the image?
      allOf: [{$ref: "#/components/schemas/CoreQuestion"}]
      type: object
      required: [type]
      properties:
        type: {type: string, const: box}
    ValueQuestion:
      description: Asks for one value, which the state may not have.
      allOf: [{$ref: "#/components/schemas/CoreQuestion"}]
      type: object
      properties:
        null_threshold:
          description: A `p_null` above this makes the value null.
          type: number
          exclusiveMinimum: 0
          maximum: 1
          default: 0.5
    AmountQuestion:
      allOf: [{$ref: "#/components/schemas/ValueQuestion"}]
      type: object
      properties:
        integer: {type: boolean, default: false, description: Allows whole numbers only.}
        decimals: {$ref: "#/components/schemas/Decimals"}
    TextQuestion:
      allOf: [{$ref: "#/components/schemas/ValueQuestion"}]
      type: object
      required: [type]
      properties:
        type: {type: string, const: text}
    NumberQuestion:
      allOf: [{$ref: "#/components/schemas/AmountQuestion"}]
      type: object
      required: [type]
      properties:
        type: {type: string, const: number}
        unit: {type: string, description: A label for the model. Nothing is converted.}
    DateQuestion:
      allOf: [{$ref: "#/components/schemas/ValueQuestion"}]
      type: object
      required: [type]
      properties:
        type: {type: string, const: date}
    TimeQuestion:
      allOf: [{$ref: "#/components/schemas/ValueQuestion"}]
      type: object
      required: [type]
      properties:
        type: {type: string, const: time}
    DateTimeQuestion:
      allOf: [{$ref: "#/components/schemas/ValueQuestion"}]
      type: object
      required: [type]
      properties:
        type: {type: string, const: datetime}
    DurationQuestion:
      allOf: [{$ref: "#/components/schemas/AmountQuestion"}]
      type: object
      required: [type]
      properties:
        type: {type: string, const: duration}
        unit: {$ref: "#/components/schemas/DurationUnit", description: Seconds if left out.}
    ListQuestion:
      description: Asks for all the matches in the state.
      allOf: [{$ref: "#/components/schemas/CoreQuestion"}]
      type: object
      required: [type, items]
      properties:
        type: {type: string, const: list}
        items: {type: string, enum: [text, number, date]}
        decimals: {$ref: "#/components/schemas/Decimals"}
    RangeQuestion:
      description: Asks for a distribution between two bounds of one kind.
      allOf: [{$ref: "#/components/schemas/CoreQuestion"}]
      type: object
      required: [min, max]
      properties:
        unit: {type: string, description: A label for the model. Nothing is converted.}
        min: {$ref: "#/components/schemas/Point"}
        max: {$ref: "#/components/schemas/Point"}
        step:
          description: The spacing of allowed values, counted from `min`. Between dates a number means days.
          anyOf:
            - {type: number, exclusiveMinimum: 0}
            - {type: string, enum: [month, year]}
        scale: {type: string, enum: [linear, log], default: linear}
    EstimateQuestion:
      allOf: [{$ref: "#/components/schemas/RangeQuestion"}]
      type: object
      required: [type]
      properties:
        type: {type: string, const: estimate}
        quantiles: {type: boolean, default: false, description: Also asks for percentiles 1 to 99.}
    ForecastQuestion:
      allOf: [{$ref: "#/components/schemas/RangeQuestion"}]
      type: object
      required: [type, horizon]
      properties:
        type: {type: string, const: forecast}
        horizon: {type: integer, minimum: 1, description: How many steps ahead.}
        interval:
          description: The length of a step; `step` is one row of the series.
          type: string
          enum: [step, minute, hour, day, week, month, quarter, year]
    ExtensionQuestion:
      description: A vendor's own type, with that vendor's settings.
      type: object
      required: [type]
      properties:
        type: {$ref: "#/components/schemas/ExtensionType"}

    # Replies
    Usage:
      type: object
      required: [input_tokens, output_tokens]
      properties:
        input_tokens: {$ref: "#/components/schemas/Count"}
        output_tokens: {$ref: "#/components/schemas/Count"}
    ResponseContext:
      description: All of a reply but its answers. Clients ignore fields that they do not know, at any depth.
      type: object
      required: [model, usage]
      properties:
        model: {type: string, description: The model behind the requested name.}
        usage: {$ref: "#/components/schemas/Usage"}
        truncated: {type: boolean, description: Whether the state was cut to fit. Absent means unknown.}
        state_text: {type: string, description: What the model read. Spans count into it.}
    Response:
      allOf: [{$ref: "#/components/schemas/ResponseContext"}]
      type: object
      required: [answers]
      properties:
        answers:
          type: object
          minProperties: 1
          additionalProperties: {$ref: "#/components/schemas/Answer"}

    # Answers
    Answer:
      oneOf:
        - $ref: "#/components/schemas/NoulAnswer"
        - $ref: "#/components/schemas/ChoiceAnswer"
        - $ref: "#/components/schemas/ScoreAnswer"
        - $ref: "#/components/schemas/BoxAnswer"
        - $ref: "#/components/schemas/TextAnswer"
        - $ref: "#/components/schemas/NumberAnswer"
        - $ref: "#/components/schemas/DateAnswer"
        - $ref: "#/components/schemas/TimeAnswer"
        - $ref: "#/components/schemas/DateTimeAnswer"
        - $ref: "#/components/schemas/DurationAnswer"
        - $ref: "#/components/schemas/ListAnswer"
        - $ref: "#/components/schemas/EstimateAnswer"
        - $ref: "#/components/schemas/ForecastAnswer"
        - $ref: "#/components/schemas/ExtensionAnswer"
    NoulAnswer:
      type: object
      required: [type, noul]
      properties:
        type: {type: string, const: noul}
        noul: {$ref: "#/components/schemas/Probability", description: How likely yes is.}
    Weighted:
      type: object
      required: [confidence, probabilities]
      properties:
        confidence: {$ref: "#/components/schemas/Probability", description: Each server has its own formula.}
        probabilities:
          description: One for each option or level. They add up to 1, apart from rounding.
          type: object
          additionalProperties: {$ref: "#/components/schemas/Probability"}
    ChoiceAnswer:
      allOf: [{$ref: "#/components/schemas/Weighted"}]
      type: object
      required: [type, choice]
      properties:
        type: {type: string, const: choice}
        choice: {type: string, description: The label that was picked.}
    ScoreAnswer:
      allOf: [{$ref: "#/components/schemas/Weighted"}]
      type: object
      required: [type, score, legend]
      properties:
        type: {type: string, const: score}
        score: {type: number, description: The mean level.}
        legend:
          description: The question's levels under "0", "1" and so on.
          type: object
          additionalProperties: {$ref: "#/components/schemas/Content"}
    BoxCoordinates:
      description: Edges as shares of the image's size, from its top left corner.
      type: object
      required: [top, bottom, left, right]
      properties:
        top: {type: number, minimum: 0, maximum: 1}
        bottom: {type: number, minimum: 0, maximum: 1}
        left: {type: number, minimum: 0, maximum: 1}
        right: {type: number, minimum: 0, maximum: 1}
    BoxAnswer:
      type: object
      required: [type, box, confidence]
      properties:
        type: {type: string, const: box}
        box: {$ref: "#/components/schemas/BoxCoordinates"}
        confidence:
          anyOf: [{$ref: "#/components/schemas/Probability"}, {type: "null"}]
    ValueAnswer:
      description: "`guess` is the best candidate, kept when `value` is null. `span` and `confidence` are about it."
      type: object
      required: [p_null, confidence]
      properties:
        p_null: {$ref: "#/components/schemas/Probability", description: How likely it is that the state has no value.}
        confidence: {$ref: "#/components/schemas/Probability"}
        span: {$ref: "#/components/schemas/OptionalSpan"}
      if: {required: [span], properties: {span: {type: array}}}
      then: {required: [guess]}
    AmountAnswer:
      allOf: [{$ref: "#/components/schemas/ValueAnswer"}]
      type: object
      required: [value]
      properties:
        value:
          anyOf: [{$ref: "#/components/schemas/Numeric"}, {type: "null"}]
        guess: {$ref: "#/components/schemas/Numeric"}
    TextAnswer:
      allOf: [{$ref: "#/components/schemas/ValueAnswer"}]
      type: object
      required: [type, value]
      properties:
        type: {type: string, const: text}
        value:
          anyOf: [{type: string}, {type: "null"}]
        guess: {type: string}
    NumberAnswer:
      allOf: [{$ref: "#/components/schemas/AmountAnswer"}]
      type: object
      required: [type]
      properties:
        type: {type: string, const: number}
    DateAnswer:
      allOf: [{$ref: "#/components/schemas/ValueAnswer"}]
      type: object
      required: [type, value]
      properties:
        type: {type: string, const: date}
        value:
          anyOf: [{$ref: "#/components/schemas/DateText"}, {type: "null"}]
        guess: {$ref: "#/components/schemas/DateText"}
    TimeAnswer:
      allOf: [{$ref: "#/components/schemas/ValueAnswer"}]
      type: object
      required: [type, value]
      properties:
        type: {type: string, const: time}
        value:
          anyOf: [{$ref: "#/components/schemas/TimeText"}, {type: "null"}]
        guess: {$ref: "#/components/schemas/TimeText"}
    DateTimeAnswer:
      allOf: [{$ref: "#/components/schemas/ValueAnswer"}]
      type: object
      required: [type, value]
      properties:
        type: {type: string, const: datetime}
        value:
          anyOf: [{$ref: "#/components/schemas/DateTimeText"}, {type: "null"}]
        guess: {$ref: "#/components/schemas/DateTimeText"}
    DurationAnswer:
      allOf: [{$ref: "#/components/schemas/AmountAnswer"}]
      type: object
      required: [type]
      properties:
        type: {type: string, const: duration}
        unit: {$ref: "#/components/schemas/DurationUnit"}
    ListAnswer:
      type: object
      required: [type, value, confidence]
      properties:
        type: {type: string, const: list}
        value:
          description: The matches in reading order; empty if there are none.
          type: array
          items:
            anyOf: [{type: string}, {$ref: "#/components/schemas/Numeric"}]
        spans:
          description: One for each item. Text items must have them.
          type: array
          items: {$ref: "#/components/schemas/OptionalSpan"}
        confidence: {$ref: "#/components/schemas/Probability"}
    Distribution:
      description: A point estimate with its spread. `p_below` and `p_above` are the mass outside the bounds.
      type: object
      required: [value, median, p10, p90]
      properties:
        value: {$ref: "#/components/schemas/Point"}
        median: {$ref: "#/components/schemas/Point"}
        p10: {$ref: "#/components/schemas/Point"}
        p90: {$ref: "#/components/schemas/Point"}
        mean: {$ref: "#/components/schemas/Point"}
        p_below: {$ref: "#/components/schemas/Probability"}
        p_above: {$ref: "#/components/schemas/Probability"}
    EstimateAnswer:
      allOf: [{$ref: "#/components/schemas/Distribution"}]
      type: object
      required: [type]
      properties:
        type: {type: string, const: estimate}
        quantiles:
          description: Percentiles 1 to 99, if they were asked for.
          type: array
          minItems: 99
          maxItems: 99
          items: {$ref: "#/components/schemas/Point"}
    ForecastAnswer:
      type: object
      required: [type, steps]
      properties:
        type: {type: string, const: forecast}
        steps:
          description: One distribution for each step, the nearest first.
          type: array
          minItems: 1
          items: {$ref: "#/components/schemas/Distribution"}
    ExtensionAnswer:
      type: object
      required: [type]
      properties:
        type: {$ref: "#/components/schemas/ExtensionType"}

    # Errors
    ErrorDetail:
      description: >-
        Three codes are standard: `unsupported_question_type` and `unsupported_parameter` (400), and
        `refused` (422). `param` is the path of the field at fault; `message` is for people only.
      type: object
      required: [type, code, param, message]
      properties:
        type: {type: string}
        code:
          anyOf: [{type: string}, {type: "null"}]
        param:
          anyOf: [{type: string}, {type: "null"}]
        message: {type: string}
      if: {properties: {code: {enum: [unsupported_question_type, unsupported_parameter]}}}
      then: {properties: {type: {const: invalid_request_error}, param: {type: string}}}
      else:
        if: {properties: {code: {const: refused}}}
        then: {properties: {type: {const: invalid_request_error}, param: {pattern: '^questions\..'}}}
    ErrorResponse:
      type: object
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/ErrorDetail"}
