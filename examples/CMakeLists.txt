# The Fashion-MNIST demo, which the command runs. Of anydnn, it sees only the public API.
add_library(anydnn_examples STATIC dataset.cc fashion_mnist.cc idx.cc layers.cc network.cc progress_bar.cc)
target_include_directories(anydnn_examples PUBLIC .)
target_link_libraries(anydnn_examples PUBLIC anydnn PRIVATE anydnn_options fmt::fmt ZLIB::ZLIB)

add_executable(convolution EXCLUDE_FROM_ALL convolution.cc)
target_link_libraries(convolution PRIVATE anydnn anydnn_options)
