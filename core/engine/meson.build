core_sources += files('chunk_feed.cpp', 'chunk_order.cpp', 'common.cpp', 'dense_device.cpp', 'general_pass.cpp', 'loss_shares.cpp', 'rank_share.cpp')
