// Writes what was called, and what is still live.
#include "../fake.h"

#include <unistd.h>

struct live fake_live;

void fake_write_report(void) {
	if (!*fake_settings.report) return;
	char draft[4200], path[4200];
	snprintf(draft, sizeof draft, "%s/%d.draft", fake_settings.report, getpid());
	snprintf(path, sizeof path, "%s/%d.json", fake_settings.report, getpid());
	FILE *f = fopen(draft, "we");
	REQUIRE(f, "cannot write %s: %m", draft);
	fprintf(f, "{\"PID\": %d, \"Calls\": {", getpid());
	for (struct symbol *s = fake_symbols; s; s = s->next) fprintf(f, "\"%s\": %ld%s", s->name, s->calls, s->next ? ", " : "");
	struct live l = fake_live;
	fprintf(f,
	        "}, \"Live\": {\"Allocations\": %ld, \"Pinned\": %ld, \"Streams\": %ld, \"Events\": %ld, "
	        "\"Imports\": %ld, \"Modules\": %ld, \"Communicators\": %ld}}\n",
	        l.allocations, l.pinned, l.streams, l.events, l.imports, l.modules, l.communicators);
	REQUIRE(fclose(f) == 0 && rename(draft, path) == 0, "cannot write %s: %m", path);
}
