// Modules and launches. No PTX is ever run: a kernel is imitated by its name.
#include "../fake.h"

#include <ctype.h>

struct module {
	struct module *next;
	int device;
	char *text;
};

struct function {
	struct function *next;
	struct module *module;
	enum op op;
	enum type type;
};

static struct module *modules;
static struct function *functions;

static const char *complaint_about(const char *text) {
	for (const char *c = text; *c; c++)
		if (!isprint((unsigned char)*c) && !isspace((unsigned char)*c)) return "the image is not text that ends in NUL";
	if (!strstr(text, ".version")) return "there is no .version directive";
	if (!strstr(text, ".target")) return "there is no .target directive";
	return NULL;
}

int cuModuleLoadDataEx(struct module **module, const char *text, unsigned count, const int *options, void **values) {
	FALLIBLE_CALL;
	enum { ERROR_LOG = 5, ERROR_LOG_BYTES = 6 };
	int device = fake_device();
	fake_synchronize();
	char *log = NULL;
	size_t room = 0;
	for (unsigned i = 0; i < count; i++) {
		if (options[i] == ERROR_LOG) log = values[i];
		else if (options[i] == ERROR_LOG_BYTES) room = (size_t)values[i];
		else fake_violation("option %d is not imitated", options[i]);
	}
	const char *complaint = complaint_about(text);
	if (complaint) {
		if (log) snprintf(log, room, "fake ptxas: %s\n", complaint);
		return INVALID_PTX;
	}
	struct module *m = fake_new(sizeof *m);
	*m = (struct module){modules, device, strcpy(fake_new(strlen(text) + 1), text)};
	*module = modules = m;
	fake_live.modules++;
	return SUCCESS;
}

static void check_module(struct module *handle) {
	struct module *m = modules;
	while (m && m != handle) m = m->next;
	REQUIRE(m, "%p is not a module", (void *)handle);
	REQUIRE(m->device == fake_device(), "the module belongs to device %d", m->device);
}

int cuModuleUnload(struct module *m) {
	FALLIBLE_CALL;
	check_module(m);
	fake_synchronize();
	for (struct function *f = functions, *next; f; f = next) {
		next = f->next;
		if (f->module != m) continue;
		UNLINK(functions, f);
		free(f);
	}
	UNLINK(modules, m);
	free(m->text);
	free(m);
	fake_live.modules--;
	return SUCCESS;
}

static bool has_entry(const char *text, const char *name) {
	size_t length = strlen(name);
	while ((text = strstr(text, ".entry"))) {
		text += strlen(".entry");
		text += strspn(text, " \t\n");
		if (strncmp(text, name, length) == 0 && (text[length] == '(' || isspace((unsigned char)text[length]))) return true;
	}
	return false;
}

static bool applies(enum op op, enum type type) {
	if (op >= WIDESUM) return type == F16 || type == BF16;
	if (op >= AND) return type <= U64;
	return type < C64 || (op != MIN && op != MAX);
}

static struct function imitation_of(const char *name) {
	static const char *ops[] = {"sum", "prod", "min", "max", "avg", "and", "or", "xor", "land", "lor", "lxor", "widesum", "wideprod"};
	static const char *types[] = {"int8",   "int16",   "int32",    "int64",   "uint8",   "uint16",    "uint32",
	                              "uint64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};
	for (enum op op = SUM; op <= WIDEPROD; op++) {
		for (enum type type = I8; type <= C128; type++) {
			char known[64];
			snprintf(known, sizeof known, "fold_%s_%s", ops[op], types[type]);
			if (strcmp(name, known) == 0 && applies(op, type)) return (struct function){.op = op, .type = type};
		}
	}
	fake_violation("the kernel %s is not imitated", name);
}

int cuModuleGetFunction(struct function **function, struct module *m, const char *name) {
	FALLIBLE_CALL;
	check_module(m);
	if (!has_entry(m->text, name)) return NOT_FOUND;
	struct function *f = fake_new(sizeof *f);
	*f = imitation_of(name);
	f->module = m;
	f->next = functions;
	*function = functions = f;
	return SUCCESS;
}

struct launch {
	struct work work;
	struct fold fold;
};

static bool step(struct work *w) {
	fake_fold(((struct launch *)w)->fold);
	return true;
}

static void queue_fold(struct function *f, uint64_t **parameters, struct stream *stream) {
	enum { VECTOR = 16, PARAMETERS = 5, MAX_RANKS = 65536 };
	for (int i = 0; i < PARAMETERS; i++) REQUIRE(parameters && parameters[i], "a fold has %d parameters", PARAMETERS);
	uint64_t dst = *parameters[0], src = *parameters[1], stride = *parameters[2], vectors = *parameters[3], ranks = *parameters[4];
	REQUIRE((dst | src | stride) % VECTOR == 0, "dst, src and stride must be multiples of %d", VECTOR);
	REQUIRE(ranks >= 1 && ranks <= MAX_RANKS, "a fold of %lu ranks", ranks);
	REQUIRE((stride | vectors) >> 40 == 0, "the stride or the count is out of bounds");
	size_t bytes = vectors * VECTOR;
	struct launch *l = fake_new(sizeof *l);
	l->work.step = step;
	l->fold = (struct fold){.op = f->op, .type = f->type, .stride = stride, .bytes = bytes, .ranks = ranks};
	l->fold.dst = fake_use(&l->work, dst, bytes, ALLOCATED | IMPORTED);
	l->fold.src = fake_use(&l->work, src, bytes ? (ranks - 1) * stride + bytes : 0, ALLOCATED | IMPORTED);
	for (uint64_t r = 0, at = src; r < ranks; r++, at += stride)
		REQUIRE(at == dst || !overlap((void *)dst, bytes, (void *)at, bytes), "dst and source %lu overlap in part", r);
	fake_queue(stream, &l->work);
}

int cuLaunchKernel(struct function *handle, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads, unsigned block_y,
                   unsigned block_z, unsigned shared_bytes, struct stream *stream, uint64_t **parameters, void **extra) {
	FALLIBLE_CALL;
	struct function *f = functions;
	while (f && f != handle) f = f->next;
	REQUIRE(f, "%p is not a function", (void *)handle);
	check_module(f->module);
	REQUIRE(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && !shared_bytes && !extra, "only plain launches are imitated");
	if (blocks < 1 || blocks > INT32_MAX || threads < 1 || threads > 1024) return INVALID_VALUE;
	queue_fold(f, parameters, fake_stream(stream));
	return SUCCESS;
}
