# The warnings for the project's own source. Tests are spared the conversion ones.
function(hookline_warnings target)
  if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    return()
  endif()
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion
    $<$<BOOL:${HOOKLINE_WERROR}>:-Werror>)
endfunction()
