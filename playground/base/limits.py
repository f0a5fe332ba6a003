"""Every limit on input and on work. docs/limits.md lists them for users."""

MB = 2**20

# A scenario
FILE_BYTES = 16 * MB
TEXT_CHARS = 100_000  # a prompt, a prefill, or a text to check
MAX_TOKENS = 4096
BEAM_WIDTH = 16
BEST_OF = 64
SEARCH_BUDGET = MAX_TOKENS  # prefixes; each is a round, and the page counts rounds as it does tokens
DRAFT_TOKENS = 16
BIASED_TOKENS = 1024
TURNS = 200
STOP_TEXTS = 64
MARKER_CHARS = 200  # of a marker or a stop text
FREE_TOKENS = 256  # before a marker, by default
GENEROUS_TOKENS = 512  # the least token limit for a request that has none, and for a pasted schema
SEED = 2**53 - 1  # the largest integer that a browser holds exactly

# A constraint
CONSTRAINT_CHARS = 500_000
CHOICES = 20_000
RULES = 2_000
SYMBOLS = 65_524  # in a grammar, which is llguidance's own limit
REPEAT_COUNT = 10_000
SCHEMA_DEPTH = 200  # levels of its JSON: a nested object takes two, and a nested list one
NUMBER_DIGITS = 400  # of a number in a schema; a 64-bit float's largest has 309
NUMBER_STATES = 1_200  # in the automaton for one range and step
LISTED_VALUES = 1_000  # tried one by one, for a keyword that a mask cannot otherwise enforce
UNIQUE_TRANSITIONS = 5_200  # in the automaton for uniqueItems: any set of 10 values, or 3 of 17
BOUNDED_WHITESPACE = 20  # characters in one gap of a JSON reply

# The worker processes that read constraints
WORKERS = 4
WORKER_CPU_SECONDS = 1.4  # processor time, so that a busy machine does not refuse a good grammar
WORKER_SECONDS_AT_LIMIT = 20  # more for a constraint of CONSTRAINT_CHARS, and in proportion for a shorter
WORKER_WALL_SECONDS = 20.0
WORKER_BYTES = 1024 * MB

# One mask: processor time, and llguidance's own units
MASK_SECONDS = 1
MASK_PARSER_ITEMS = 5_000_000
MASK_ROW_ITEMS = 50_000
MASK_LEXER_FUEL = 5_000_000
LEXER_STATES = 100_000

# Measuring bias
DEFAULT_BUDGET = 1_200
DEFAULT_SAMPLES = 200
BIAS_BUDGET = 20_000  # prefixes in the search
BIAS_SAMPLES = 20_000
BIAS_REPLY_TOKENS = 128  # a sampled reply that is still going by then is given up
METHOD_PREFIXES = 6_000  # different prefixes that one method, or one training run, may ask for
FAILED_ATTEMPTS = 2_000  # a sampling method gives up after this many with no valid reply
ATTEMPTS_PER_SAMPLE = 100
TRAINING_SAMPLES = 1_000  # by default
TRAINING_PROMPTS = 200

# Closed fields and audits
SCORED_OPTIONS = 200  # at one field; a longer list is masked until its first tokens have narrowed it
AUDIT_CASES = 20_000  # from Python and the command
SERVED_CASES = 1_000  # on the page and the route
TABLE_CHARS = 500_000  # of the cases on the page
TABLE_CELLS = 2_000_000  # in a workbook
EXAMPLES = 1_000  # that a scenario chooses among
AUDITED_FIELDS = 40
AUDITED_VARIANTS = 8
REASONING_CHARS = 160  # of the field that a fix adds
DRAFT_STEPS = 48  # of the free draft that a fix adds

# The Compare tab
VARIANTS = 4
SEEDS = 200
QUESTIONS = 100
SWEEP_VALUES = 12
RUNS = 2_000  # variants or values × seeds × questions
PASSAGE_TOKENS = 200
PRECISION_TOKENS = 512

# The page
TREE_EXPANSIONS = 120
TREE_NODES = 400  # that Grow adds
BRANCHES = 100  # drawn at once; the browser keeps any number
SAVED_AUDIT_BYTES = 64 * MB  # as JSON

# The page's long jobs
JOBS_OF_A_KIND = 8  # running at once; the rest wait in line
JOB_FOLLOWERS = 64  # requests that wait for a slice of a job that they share
ABANDONED_SECONDS = 15  # with no request for a job, after which it no longer counts as running or waiting

# Caches and passes
CACHE_MB = 2048  # for all caches together, by default
WAITING_REQUESTS = 64  # for one model; past that the server says that it is busy
PASS_TOKENS = 128
BUSY_PASS_TOKENS = 48  # while several requests share the model
GPU_PASS_TOKENS = 1024  # busy or not
MIN_KV_TOKENS = 512  # tokens that a model's KV cache may hold, however low the cap
UNCACHED_TOKENS = 1024  # of a path, where the architecture allows no cache and so no short passes
MODEL_IDLE_SECONDS = 5  # before a model may be unloaded to make way for another

# An endpoint
ENDPOINT_REQUESTS = 4  # at once
ENDPOINT_SECONDS = 600  # for one request
ENDPOINT_RETRIES = 3
ENDPOINT_PAUSE_SECONDS = 120  # the longest Retry-After that is waited for
ENDPOINT_BYTES = 32 * MB  # of one response
ENDPOINT_MEMO_BYTES = 128 * MB  # of the responses that one audit keeps, for its fixes to share
VOCABULARY = 300_000  # tokens that a server's model is taken to have at most
ENDPOINT_TOP = 20  # tokens to ask for at each step

# ZeroGPU
GPU_CALL_SECONDS = 20  # asked for; only those used are charged
CPU_FIRST_SECONDS = 1.0  # work that ends on the CPU within these asks for no GPU

# Connections
BODY_BYTES = 2 * FILE_BYTES  # the page sends a file in base64
SIGN_IN_BYTES = 64 * 1024  # of a body, until then
DEADLINE_SECONDS = 3600  # for one call, by default
NO_LISTENER_SECONDS = 3  # that a call may run with no client waiting for it, while another is queued
