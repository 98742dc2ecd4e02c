"""The first set of faults, by model."""

import numpy as np
from onnx import TensorProto

from mutation.edits import (
    attributes,
    before,
    blocks,
    constant,
    operator,
    part,
    rewire,
    skip,
    through,
    together,
)

SEED, VARIANT = 1, False

CLASSIFIER = {
    "channels_reversed": constant("stem", 1, lambda w: w[:, ::-1]),
    "same_upper_padding": attributes("stem", pads=[0, 0, 1, 1]),
    "norm_epsilon_1e-3": attributes("top_norm", epsilon=1e-3),
    "kernel_transposed": constant("stem", 1, lambda w: w.swapaxes(2, 3)),
    "kernel_flipped": constant("depthwise", 1, lambda w: w[..., ::-1, ::-1]),
    "mean_dropped": skip("centre"),
    "relu6_as_relu": operator("stem_act", "Relu", ["stem_gain"]),
    "rescaled_by_256": constant("spread", 1, lambda std: std * 256 / 255),
    "residual_dropped": skip("residual"),
    "hard_swish_as_relu": operator("block_act", "Relu"),
    "pointwise_transposed": constant("pointwise", 1, lambda w: w.swapaxes(0, 1)),
    "average_counts_padding": attributes("smooth", count_include_pad=1),
    "hard_sigmoid_slope": attributes("gate", alpha=0.2),
    "max_pool_as_average": operator(
        "pool", "AveragePool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4
    ),
    "pool_window_shifted": attributes("pool", pads=[0, 0, 1, 1]),
    "two_classes_swapped": together(
        constant("head", 1, lambda w: w[:, [*range(8), 9, 8]]),
        constant("head_bias", 1, lambda b: b[[*range(8), 9, 8]]),
    ),
    "head_bias_dropped": skip("head_bias"),
    "logits_scaled_1.01": before("probabilities", 0, "Mul", 1.01),
    "variance_as_deviation": constant("pointwise_norm", 4, np.sqrt),
    "one_filter_zeroed": part("top", 1, -1, 0),
    "softmax_over_batch": attributes("probabilities", axis=0),
    "logits_halved": before("probabilities", 0, "Mul", 0.5),
    "logits_clipped_at_10": before("probabilities", 0, "Clip", -10.0, 10.0),
    "gate_dropped": skip("gated"),
    "one_class_bias": part("head_bias", 1, 3, lambda b: b + 1),
    "dilated_by_2": attributes("top", dilations=[2, 2], pads=[2] * 4),
}

ENCODER = {
    "attention_mask_dropped": together(skip("a_masked"), skip("b_masked")),
    "second_layer_unmasked": skip("b_masked"),
    "norm_epsilon_1e-5": attributes("embedding_norm", epsilon=1e-5),
    "pooling_ignores_mask": before("pool_mask", 0, "Max", 1.0),
    "last_token_row_zeroed": part("tokens", 0, -1, 0),
    "positions_shifted": constant("positions", 0, lambda t: np.roll(t, -2, 0)),
    "positions_stop_at_64": before("positions", 1, "Min", 63),
    "one_rare_token_row": part("tokens", 0, 311, lambda row: row[::-1]),
    "scores_unscaled": skip("a_scaled"),
    "token_types_dropped": skip("with_parts"),
    "query_transposed": constant("a_query", 1, np.transpose),
    "mask_fill_too_small": constant("mask_fill", 1, -4.0),
    "gelu_by_sigmoid": together(
        constant("a_erf_in", 1, 1.702), operator("a_gate", "Sigmoid", ["a_erf_in"])
    ),
    "softmax_over_queries": attributes("b_softmax", axis=2),
    "gelu_as_relu": operator("b_act", "Relu", ["b_up_bias"]),
    "mask_inverted": skip("padding", keep=1),
    "ids_cast_to_a_byte": through("tokens", 1, TensorProto.UINT8, TensorProto.INT64),
    "late_position_rows_zeroed": part("positions", 0, np.s_[100:], 0),
    "attention_residual_dropped": skip("b_attention_sum", keep=1),
    "scaled_by_model_width": constant("b_scaled", 1, 32**-0.5),
    "keys_as_values": rewire("a_value_split", 0, "a_key_bias"),
    "vocabulary_cut_short": before("tokens", 1, "Min", 479),
    "one_norm_bias_dropped": constant("a_mlp_norm", 2, 0),
    "pooler_tanh_dropped": skip("pooler_act"),
    "mean_counts_padding": before("count", 0, "Max", 1.0),
    "embedding_norm_l1": operator("norm", "ReduceL1", axes=[1]),
}

DETECTOR = {
    "x_and_y_swapped": constant("centres", 1, lambda c: c[:, ::-1]),
    "resize_nearest": attributes("upsample", mode="nearest"),
    "score_threshold_0.42": constant("nms", 4, 0.42),
    "labels_shifted": before("labels", 0, "Add", [0, 1, 0]),
    "box_clip_dropped": skip("box_clip"),
    "concat_order": together(rewire("merge", 0, "upsample"), rewire("merge", 1, "fine_act")),
    "resize_align_corners": attributes("upsample", coordinate_transformation_mode="align_corners"),
    "clipped_one_pixel_short": constant("box_clip", 2, 47.0),
    "centres_without_half_cell": constant("centres", 1, lambda c: c - 2),
    "iou_threshold_0.45": constant("nms", 3, 0.45),
    "boxes_read_as_centres": attributes("nms", center_point_box=1),
    "leaky_slope_0.01": attributes("fine_act", alpha=0.01),
    "one_box_fewer_per_class": constant("nms", 2, 3),
    "exp_dropped": skip("sizes"),
    "score_threshold_0.5": constant("nms", 4, 0.5),
    "same_upper_padding": attributes("fine", pads=[0, 0, 1, 1]),
    "offset_stride_doubled": constant("shift", 1, 8.0),
    "norm_epsilon_1e-3": attributes("neck_norm", epsilon=1e-3),
    "sigmoid_dropped": skip("confidence"),
    "lower_box_clip_dropped": constant("box_clip", 1, -1000.0),
    "score_threshold_dropped": constant("nms", 4, 0.0),
    "size_clip_too_low": constant("size_clip", 1, 0.15),
    "one_anchor_misplaced": part("centres", 1, 77, lambda c: c + 4),
    "channels_reversed": constant("stem", 1, lambda w: w[:, ::-1]),
    "one_class_bias": part("class_head", 2, 2, lambda b: b + 0.5),
    "iou_threshold_0.32": constant("nms", 3, 0.32),
}

RECURRENT = {
    "lstm_gate_order": together(*(constant("lstm", at, blocks(0, 2, 3, 1)) for at in (1, 2))),
    "lstm_ignores_lengths": rewire("lstm", 4, ""),
    "mask_one_step_long": operator("inside", "LessOrEqual"),
    "gru_gate_order": together(*(constant("gru", at, blocks(1, 0, 2)) for at in (1, 2))),
    "reset_before_linear": attributes("gru", linear_before_reset=0),
    "gru_ignores_lengths": rewire("gru", 4, ""),
    "lengths_stop_at_128": before("counts", 0, "Min", 128),
    "input_clip_dropped": skip("limit"),
    "directions_swapped": together(*(constant("lstm", at, lambda w: w[::-1]) for at in (1, 2, 3))),
    "forget_bias_added_twice": part("lstm", 3, np.s_[:, 32:48], lambda b: b + 1),
    "mean_counts_padding": before("count", 0, "Max", 1.0),
    "recurrent_bias_dropped": part("gru", 3, np.s_[:, 48:], 0),
    "lengths_stop_at_200": before("counts", 0, "Min", 200),
    "gru_runs_backwards": attributes("gru", direction="reverse"),
    "hard_sigmoid_gates": attributes(
        "gru", activations=["HardSigmoid", "Tanh"], activation_alpha=[0.2], activation_beta=[0.5]
    ),
    "log_softmax_dropped": skip("log_probabilities"),
    "lengths_one_short": before("counts", 0, "Sub", 1),
    "cell_clip_at_3": attributes("lstm", clip=3.0),
    "recurrent_kernel_transposed": constant(
        "gru", 2, lambda w: w.reshape(3, 16, 16).swapaxes(1, 2).reshape(w.shape)
    ),
    "input_clip_at_3": together(constant("limit", 1, -3.0), constant("limit", 2, 3.0)),
    "summary_order": together(rewire("summary", 0, "state"), rewire("summary", 1, "mean")),
    "pooling_stops_at_100": before("inside", 1, "Min", 100),
    "count_plus_epsilon": before("mean", 1, "Add", 0.1),
    "directions_interleaved": attributes("sides", perm=[0, 2, 3, 1]),
    "one_unit_zeroed": part("lstm", 1, np.s_[1, 63], 0),
    "head_bias_dropped": skip("head_bias"),
}

TABULAR = {
    "mean_dropped_for_one_column": part("centre", 1, 2, 0),
    "late_threshold_strict": operator("often_late", "Greater"),
    "age_edges_strict": operator("age_edges", "Greater"),
    "hash_modulus_off_by_one": constant("hash", 1, 210),
    "last_region_row_zeroed": part("region_table", 0, -1, 0),
    "missing_not_filled": skip("score_fill", keep=2),
    "income_clip_dropped": skip("income_clip"),
    "prime_threshold_strict": operator("prime", "Greater"),
    "region_rows_shifted": constant("region_table", 0, lambda t: np.roll(t, 1, 0)),
    "ids_through_float32": through("hash", 0, TensorProto.FLOAT, TensorProto.INT64),
    "variance_for_deviation": constant("spread", 1, np.square),
    "one_age_edge_moved": part("age_edges", 1, 3, 67),
    "one_merchant_row": part("merchant_table", 0, 140, lambda row: -row),
    "rare_product_as_the_first": constant("product_table", 0, lambda t: t[[0, 1, 2, 3, 0]]),
    "debt_clip_dropped": skip("debt_clip"),
    "two_columns_swapped": together(constant("age", 1, 4), constant("months", 1, 0)),
    "new_customer_inclusive": operator("new_customer", "LessOrEqual"),
    "sample_deviation": constant("spread", 1, lambda std: std * 1.002),
    "hidden_kernel_transposed": constant("second", 1, np.transpose),
    "income_threshold_moved": constant("high_income", 1, 110000.0),
    "log1p_as_log_of_2_plus": constant("late_plus_one", 1, 2.0),
    "output_cap_dropped": constant("credit_limit", 2, 1e6),
    "standard_clip_at_4": constant("standard", 2, 4.0),
    "missing_marker_zero": constant("missing", 1, 0.0),
    "fill_value_650": constant("score_fill", 1, 650.0),
    "relu_as_leaky": operator("first_act", "LeakyRelu", alpha=0.2),
}

FAULTS = {
    "classifier": CLASSIFIER,
    "encoder": ENCODER,
    "detector": DETECTOR,
    "recurrent": RECURRENT,
    "tabular": TABULAR,
}
