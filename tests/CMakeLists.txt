add_library(testing INTERFACE)
target_include_directories(testing INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(testing INTERFACE backend_contract cmocka::cmocka m)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE driver testing)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endforeach()

# It takes CUDA's file name, so that RANKSTREAM_BACKEND_PATH puts it in CUDA's place.
file(GLOB fake_sources CONFIGURE_DEPENDS fake_backend/*.c)
add_backend(fake ${fake_sources} ${PROJECT_SOURCE_DIR}/backends/gpu/amd_smi.c)
target_link_libraries(rankstream-fake PRIVATE m ${CMAKE_DL_LIBS})
set_target_properties(rankstream-fake PROPERTIES
  OUTPUT_NAME rankstream-cuda LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fake)

add_library(planting_backend MODULE planting_backend.c)
target_link_libraries(planting_backend PRIVATE backend_contract ${CMAKE_DL_LIBS})

add_library(pretend_nccl MODULE pretend_nccl.c)
target_link_libraries(pretend_nccl PRIVATE c_settings)

foreach(version 24 25 26 27)
  add_library(amd_smi_${version} MODULE fake_amd_smi.c)
  target_link_libraries(amd_smi_${version} PRIVATE c_settings)
  target_compile_definitions(amd_smi_${version} PRIVATE VERSION=${version})
  set_target_properties(amd_smi_${version} PROPERTIES OUTPUT_NAME amd_smi SUFFIX .so.${version}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/amd_smi_${version})
endforeach()

find_path(VERBS_HEADERS infiniband/verbs.h)
if(VERBS_HEADERS)
  add_library(pretend_verbs MODULE pretend_verbs.c)
  target_link_libraries(pretend_verbs PRIVATE c_settings)
  set_target_properties(pretend_verbs PROPERTIES OUTPUT_NAME ibverbs SUFFIX .so.1
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/verbs)
endif()

add_library(virtual_clock MODULE virtual_clock.c)
add_library(pretend_numa MODULE pretend_numa.c pretend_affinity.c)
target_link_libraries(pretend_numa PRIVATE hwloc::hwloc ${CMAKE_DL_LIBS})
add_library(pretend_devices MODULE pretend_devices.c)
target_link_libraries(pretend_devices PRIVATE ${CMAKE_DL_LIBS})
foreach(library virtual_clock pretend_devices pretend_numa)
  target_link_libraries(${library} PRIVATE c_settings)
  # It is preloaded, so it would come before a sanitizer's runtime.
  target_compile_options(${library} PRIVATE -fno-sanitize=all)
  target_link_options(${library} PRIVATE -fno-sanitize=all)
endforeach()

file(GLOB conformance_sources CONFIGURE_DEPENDS conformance/*.c)
add_executable(conformance ${conformance_sources})
target_link_libraries(conformance PRIVATE testing ${CMAKE_DL_LIBS})
get_property(backends GLOBAL PROPERTY backends)
foreach(backend ${backends})
  add_test(NAME conformance_${backend} COMMAND conformance $<TARGET_FILE:rankstream-${backend}>)
  set_tests_properties(conformance_${backend} PROPERTIES
    SKIP_RETURN_CODE 77 ENVIRONMENT OMP_WAIT_POLICY=passive)
endforeach()

# Built with the tests, so that it keeps up with the driver.
add_executable(rank_zero ${PROJECT_SOURCE_DIR}/bench/rank_zero.c)
target_link_libraries(rank_zero PRIVATE driver)
if(HAVE_MPI)
  add_executable(plain_allreduce ${PROJECT_SOURCE_DIR}/bench/plain_allreduce.c)
  target_link_libraries(plain_allreduce PRIVATE c_settings MPI::MPI_C)
endif()

# All that the system tests run, without the unit tests.
add_custom_target(system_test_programs)
add_dependencies(system_test_programs rankstream rankstream-openmp rankstream-fake virtual_clock
  planting_backend pretend_nccl pretend_numa pretend_devices
  amd_smi_24 amd_smi_25 amd_smi_26 amd_smi_27)
if(VERBS_HEADERS)
  add_dependencies(system_test_programs pretend_verbs)
endif()

find_program(PYTEST NAMES pytest-3 pytest)
if(PYTEST)
  add_test(NAME system COMMAND ${PYTEST} -ra ${CMAKE_CURRENT_SOURCE_DIR}/system)
  # The cost makes it start first, as it is the longest.
  set_tests_properties(system PROPERTIES ENVIRONMENT RANKSTREAM_BUILD=${PROJECT_BINARY_DIR} COST 100)
else()
  message(STATUS "The system tests need pytest (package python3-pytest)")
endif()
