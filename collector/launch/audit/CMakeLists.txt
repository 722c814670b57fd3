hookline_folder()

file(GLOB sources CONFIGURE_DEPENDS *.c)
hookline_guest_library(hookline_audit ${sources})

# The collector checks the command as the audit library checks each later program.
add_library(hookline_passing OBJECT launchers.c passing.c programs.c static_tools.c variable.c)
hookline_warnings(hookline_passing)
target_include_directories(hookline_passing PRIVATE ${collector_root} ${PROJECT_SOURCE_DIR}/bpf/include)
target_compile_definitions(hookline_passing PRIVATE _GNU_SOURCE)
target_sources(hookline_collector PRIVATE $<TARGET_OBJECTS:hookline_passing>)
