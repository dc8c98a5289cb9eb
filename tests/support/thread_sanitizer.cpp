// ThreadSanitizer's settings. They are linked in, since tests give the program a bare environment.

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)

// A race must end the program at once: many tests kill it before it could exit.
extern "C" const char* __tsan_default_options() { return "halt_on_error=1"; }

// Asio orders the last release of a shared executor with a fence, which the sanitizer cannot see.
// Nor can it see the count within libstdc++ by which the last of two threads frees an exception.
extern "C" const char* __tsan_default_suppressions() {
  return "race:shared_target_executor::~shared_target_executor\n"
         "race:std::__exception_ptr::exception_ptr::_M_release\n"
         "race:std::runtime_error::~runtime_error\n";
}

// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
