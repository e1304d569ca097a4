"""The words that errors are made of. In an engine's or a function's message, any other may be a value from a row."""

_WORDS = """
    a access aggregate all allowed already ambiguous an and any appear are argument arguments array as assigned at
    attribute bad be because been before between big bigint binary binder blob bool boolean but by byte call can cannot
    cast casting casts catalog char character characters check clause column columns compare concurrent conflict
    connection constraint constraints contain contains conversion convert converted could csv current data database
    date datetime dd deadlock decimal decode default delete denied depend depends destination detected did disk divide
    division do does domain double drop due duplicate empty encoding end enum error exceeded exceeds exist exists
    expected explicit expression extension failed failure few field fields file find fit float for foreign format found
    from full function given got group has have hh identifier in incorrect index input insert int integer internal
    interval into invalid io is it its json key keys large length level limit line list literal lock long malformed
    many match matches maximum mean memory mismatch missing mm more must name near need new no non none not null number
    numeric object of on one only open operand operation operator or other out overflow owner parameter parquet parse
    parser parsing perhaps permission position precision primary privilege privileges query range read real recognized
    reference referenced relation represented required returned role row rows scale schema security select sequence
    serialize set should size small smallint source space specified ss statement still str string struct subquery such
    support supported syntax t table target text than that the there this time timed timeout timestamp to token too
    transaction trigger truncated type types unable unexpected unique unknown unrecognized unsupported unterminated
    update use used user uuid valid value values varchar varying view violated violates violation was when where which
    while with without write would you yyyy zero zone
    int8 int16 int32 int64 int128 float32 float64 utf8
"""
ERROR_WORDS = frozenset(_WORDS.split())
