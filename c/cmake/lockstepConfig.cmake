# Defines lockstep::lockstep. It brings no HIP runtime: link the one that your program uses.
if(NOT TARGET lockstep::lockstep)
  get_filename_component(_lockstep_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(lockstep::lockstep SHARED IMPORTED)
  set_target_properties(lockstep::lockstep PROPERTIES
    IMPORTED_LOCATION "${_lockstep_prefix}/lib/liblockstep.so.1"
    IMPORTED_SONAME "liblockstep.so.1"
    INTERFACE_INCLUDE_DIRECTORIES "${_lockstep_prefix}/include")
  unset(_lockstep_prefix)
endif()
