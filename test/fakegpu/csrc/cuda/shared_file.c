// Memory that processes share, and that leaves nothing behind however they end.
#include "../fake.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LABEL "tutti-fake-gpu"

int fake_create_file(size_t bytes, struct file_name *name) {
	int fd = memfd_create(LABEL, MFD_CLOEXEC);
	if (fd < 0) return -1;
	struct stat status;
	if (ftruncate(fd, bytes) != 0 || fstat(fd, &status) != 0) {
		close(fd);
		return -1;
	}
	*name = (struct file_name){getpid(), fd, status.st_ino};
	return fd;
}

// The descriptor in a stale name may have become anything, which must not be opened.
int fake_open_file(struct file_name name) {
	char path[64], target[64] = "";
	snprintf(path, sizeof path, "/proc/%d/fd/%d", name.pid, name.fd);
	if (readlink(path, target, sizeof target - 1) < 0 || !strstr(target, "memfd:" LABEL)) return -1;
	int fd = open(path, O_RDWR | O_CLOEXEC);
	struct stat status;
	if (fd >= 0 && (fstat(fd, &status) != 0 || status.st_ino != name.inode)) {
		close(fd);
		return -1;
	}
	return fd;
}
