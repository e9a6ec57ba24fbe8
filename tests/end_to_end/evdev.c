/* Preloaded, this makes the pipes in $SIMULATED_INPUT look like Linux's /dev/input to GLFW.
   event0 is an Xbox 360 pad, and any other a wheel that GLFW does not know. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/input.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define INPUT "/dev/input"

static char is_pad[4096];

static const char *moved(const char *path) {
  static __thread char other[4096];
  if (strncmp(path, INPUT, strlen(INPUT))) return path;
  snprintf(other, sizeof other, "%s%s", getenv("SIMULATED_INPUT"), path + strlen(INPUT));
  return other;
}

DIR *opendir(const char *path) { return REAL(opendir)(moved(path)); }

int inotify_add_watch(int watcher, const char *path, uint32_t mask) {
  return REAL(inotify_add_watch)(watcher, moved(path), mask);
}

int open(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = va_arg(rest, int);
  va_end(rest);
  if (moved(path) == path) return REAL(open)(path, flags, mode);
  int file = REAL(open)(moved(path), O_RDWR | O_NONBLOCK); /* A device never reads as ended. */
  if (file >= 0) is_pad[file % sizeof is_pad] = path[strlen(path) - 1] == '0';
  return file;
}

static void set_bits(unsigned char *bits, const int *codes) {
  for (; *codes >= 0; codes++) bits[*codes / 8] |= 1 << *codes % 8;
}

int ioctl(int file, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *answer = va_arg(rest, void *);
  va_end(rest);
  if (_IOC_TYPE(request) != 'E') return REAL(ioctl)(file, request, answer);

  int pad = is_pad[file % sizeof is_pad], number = _IOC_NR(request);
  memset(answer, 0, _IOC_SIZE(request));
  if (request == EVIOCGID) {
    *(struct input_id *)answer = (struct input_id){BUS_USB, pad ? 0x45e : 1, 0x28e, 0x114};
  } else if (number == _IOC_NR(EVIOCGNAME(0))) {
    strcpy(answer, pad ? "Simulated Pad" : "Simulated Wheel");
  } else if (number == _IOC_NR(EVIOCGBIT(0, 0))) {
    set_bits(answer, (int[]){EV_KEY, EV_ABS, -1});
  } else if (number == _IOC_NR(EVIOCGBIT(EV_KEY, 0))) {
    set_bits(answer, (int[]){BTN_A, BTN_B, BTN_X, BTN_Y, BTN_TL, BTN_TR, BTN_SELECT, BTN_START,
                             BTN_MODE, BTN_THUMBL, BTN_THUMBR, -1});
  } else if (number == _IOC_NR(EVIOCGBIT(EV_ABS, 0))) {
    set_bits(answer, (int[]){ABS_X, ABS_Y, ABS_Z, ABS_RX, ABS_RY, ABS_RZ, ABS_HAT0X, ABS_HAT0Y, -1});
  } else {
    int axis = number - _IOC_NR(EVIOCGABS(0)), is_trigger = axis == ABS_Z || axis == ABS_RZ;
    *(struct input_absinfo *)answer =
        (struct input_absinfo){.minimum = is_trigger ? 0 : -1000, .maximum = 1000};
  }
  return 0;
}
