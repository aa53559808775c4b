# tflm_lint(<executable target> [options of `tflm-lint check`]...)
# Checks the image in every build, and fails the build when the check fails.
# With ESP-IDF it also runs before each way of flashing, which does not build everything.
function(tflm_lint image)
  find_program(TFLM_LINT tflm-lint REQUIRED)
  add_custom_target(${image}-tflm-lint ALL
    COMMAND ${TFLM_LINT} check $<TARGET_FILE:${image}> ${ARGN}
    WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
    VERBATIM)
  add_dependencies(${image}-tflm-lint ${image})
  foreach(flashing flash app-flash encrypted-flash encrypted-app-flash)
    if(TARGET ${flashing})
      add_dependencies(${flashing} ${image}-tflm-lint)
    endif()
  endforeach()
endfunction()
