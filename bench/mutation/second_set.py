"""The second set of faults, in the variants. It shows whether a check fits only the first."""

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

SEED, VARIANT = 2, True

CLASSIFIER = {
    "height_and_width_swapped": attributes("layout", perm=[0, 3, 2, 1]),
    "leaky_slope_0.2": attributes("stem_act", alpha=0.2),
    "swish_as_hard_swish": operator("block_sigmoid", "HardSigmoid", alpha=1 / 6),
    "rescaled_twice": before("rescale", 0, "Div", 255.0),
    "reflected_padding": together(
        before("top", 0, "Pad", [0, 0, 1, 1] * 2, mode="reflect"), attributes("top", pads=[0] * 4)
    ),
    "scaled_to_plus_minus_one": together(constant("centre", 1, 0.5), constant("spread", 1, 0.5)),
    "means_in_bgr_order": constant("centre", 1, lambda mean: mean[::-1]),
    "stem_epsilon_1e-4": attributes("stem_norm", epsilon=1e-4),
    "groups_interleaved": constant(
        "depthwise", 1, lambda w: w[np.arange(16).reshape(4, 4).T.ravel()]
    ),
    "pool_rounds_up": attributes("smooth", ceil_mode=1),
    "global_max_pool": operator("summary", "GlobalMaxPool"),
    "gate_as_sigmoid": operator("gate", "Sigmoid"),
    "pixels_clipped_at_250": before("layout", 0, "Min", 250.0),
    "gain_and_shift_swapped": together(
        rewire("top_norm", 1, "top_norm.2"), rewire("top_norm", 2, "top_norm.1")
    ),
    "valid_padding": attributes("stem", pads=[0] * 4),
    "pixels_as_signed_bytes": together(
        before("layout", 0, "Cast", to=TensorProto.INT32),
        through("layout", 0, TensorProto.INT8, TensorProto.FLOAT),
    ),
    "relu_capped_at_3": before("top_act", 0, "Min", 3.0),
    "one_kernel_tap_zeroed": part("top", 1, (5, 3, 0, 0), 0),
    "softmax_as_sigmoid": operator("probabilities", "Sigmoid"),
    "running_mean_dropped": constant("depthwise_norm", 3, 0),
    "residual_before_activation": rewire("residual", 1, "stem_gain"),
    "excite_bias_dropped": constant("excite", 2, 0),
    "logits_rectified": before("probabilities", 0, "Max", 0.0),
    "head_kernel_reshaped": constant("head", 1, lambda w: w.T.reshape(w.shape)),
    "one_class_scaled": part("head", 1, np.s_[:, 6], lambda w: 1.1 * w),
    "stride_1": attributes("stem", strides=[1, 1]),
}

ENCODER = {
    "mask_on_queries": constant("key_mask", 1, [1, 3]),
    "first_layer_unmasked": skip("a_masked", keep=2),
    "one_common_token_row": part("tokens", 0, 57, 0),
    "heads_merged_in_wrong_order": attributes("a_merged", perm=[0, 2, 3, 1]),
    "positions_wrap_at_96": before("positions", 1, "Mod", 96),
    "token_ids_off_by_one": constant("tokens", 0, lambda t: np.roll(t, 1, 0)),
    "masked_scores_zero": constant("b_masked", 1, 0.0),
    "block_norm_epsilon_1e-3": attributes("b_mlp_norm", epsilon=1e-3),
    "positions_dropped": skip("with_positions"),
    "two_token_rows_swapped": part("tokens", 0, [700, 701], lambda rows: rows[::-1]),
    "query_and_key_swapped": together(
        rewire("b_query", 1, "b_key.1"), rewire("b_key", 1, "b_query.1")
    ),
    "part_rows_swapped": constant("parts", 0, lambda t: t[::-1]),
    "last_position_rows_reversed": part("positions", 0, np.s_[-8:], lambda rows: rows[::-1]),
    "residual_after_norm": rewire("b_mlp_sum", 0, "b_mlp_norm"),
    "silu_as_quick_gelu": before("a_gate", 0, "Mul", 1.702),
    "layers_share_weights": rewire("b_up", 1, "a_up.1"),
    "second_part_as_first": before("parts", 1, "Min", 0),
    "scores_capped": before("a_softmax", 0, "Min", 5.0),
    "separator_as_padding": constant("tokens", 0, lambda t: t[[*range(len(t) - 1), 0]]),
    "mask_all_ones": before("mask", 0, "Max", 1),
    "embedding_norm_dropped": skip("embedding_norm"),
    "value_bias_dropped": skip("b_value_bias"),
    "pooling_count_stops_at_128": before("mean", 1, "Min", 128.0),
    "embedding_not_normalised": skip("embedding"),
    "upper_vocabulary_zeroed": part("tokens", 0, np.s_[1900:-1], 0),
    "output_kernel_transposed": constant("a_out", 1, np.transpose),
}

DETECTOR = {
    "corners_in_yx_order": before("box_clip", 0, "Gather", [1, 0, 3, 2], axis=2),
    "resize_linear": attributes("upsample", mode="linear"),
    "score_threshold_0.31": constant("sure", 1, 0.31),
    "peak_test_dropped": skip("peaks", keep=1),
    "peak_window_5": attributes("around", kernel_shape=[5, 5], pads=[2] * 4),
    "peak_test_strict": operator("is_peak", "Greater"),
    "nearest_rounds_up": attributes("upsample", nearest_mode="ceil"),
    "input_mean_0.255": constant("centre", 1, 0.255),
    "smallest_kept": attributes("top", largest=0),
    "empty_slots_keep_boxes": skip("boxes"),
    "empty_slots_labelled_0": constant("labels", 2, 0),
    "anchor_heights_wrong": constant("half_sizes", 1, [6.0, 7.0]),
    "boxes_clipped_from_1": constant("box_clip", 1, 1.0),
    "two_classes_swapped": together(
        *(constant("class_head", at, lambda w: w[[0, 2, 1]]) for at in (1, 2))
    ),
    "score_threshold_0.25": constant("sure", 1, 0.25),
    "boxes_normalised": before("chosen", 0, "Div", 48.0),
    "corners_rounded_down": before("box_clip", 0, "Floor"),
    "last_row_of_anchors_shifted": part("centres", 1, np.s_[-12:, 1], lambda y: y - 1),
    "neck_kernel_flipped": constant("neck", 1, lambda w: w[..., ::-1]),
    "hard_sigmoid_scores": operator("confidence", "HardSigmoid"),
    "softmax_scores": operator("confidence", "Softmax", axis=1),
    "empty_slots_keep_scores": skip("scores", keep=1),
    "sixth_slot_never_filled": before("sure", 0, "Mul", [1.0, 1, 1, 1, 1, 0]),
    "upper_box_clip_dropped": constant("box_clip", 2, 1000.0),
    "small_boxes_widened": before("size_clip", 0, "Max", -0.1),
    "offsets_dropped": constant("shift", 1, 0.0),
}

RECURRENT = {
    "lstm_forget_and_output_swapped": together(
        *(constant("lstm", at, blocks(0, 2, 1, 3)) for at in (1, 2))
    ),
    "backward_pass_reads_padding": rewire("gru", 4, ""),
    "lengths_stop_at_256": before("counts", 0, "Min", 256.0),
    "last_state_after_padding": rewire("lstm", 4, ""),
    "attention_unmasked": skip("masked_interest"),
    "update_gate_inverted": together(
        *(part("gru", at, np.s_[:, :16], np.negative) for at in (1, 2))
    ),
    "lengths_through_a_byte": together(
        before("counts", 0, "Mod", 256.0, fmod=1), before("counts", 0, "Max", 1.0)
    ),
    "lower_input_clip_dropped": constant("limit", 1, -1000.0),
    "cell_activation_softsign": attributes("lstm", activations=["Sigmoid", "Softsign", "Tanh"]),
    "forget_bias_dropped": part("lstm", 3, np.s_[:, 32:48], lambda b: b - 1.5),
    "backward_shares_forward_weights": constant("gru", 1, lambda w: w[[0, 0]]),
    "bias_halves_swapped": constant("gru", 3, blocks(1, 0)),
    "lengths_rounded_to_even": together(
        before("counts", 0, "Mul", 0.5),
        before("counts", 0, "Floor"),
        before("counts", 0, "Mul", 2.0),
    ),
    "bands_reversed": constant("gru", 1, lambda w: w[..., ::-1]),
    "attention_as_mean": skip("masked_interest", keep=1),
    "log_softmax_as_softmax": operator("log_probabilities", "Softmax", axis=1),
    "attention_capped": before("interest", 0, "Min", 1.0),
    "gate_clip_at_5": attributes("lstm", clip=5.0),
    "recurrence_dropped": constant("gru", 2, 0),
    "frames_rounded_to_halves": together(
        before("limit", 0, "Mul", 2.0), before("limit", 0, "Round"), before("limit", 0, "Div", 2.0)
    ),
    "sum_for_mean": skip("mean"),
    "lengths_stop_at_150": before("counts", 0, "Min", 150.0),
    "recurrent_kernel_scaled_1.005": constant("lstm", 2, lambda w: 1.005 * w),
    "last_state_dropped": before("summary", 1, "Mul", 0.0),
    "logits_floored": before("log_probabilities", 0, "Max", -2.0),
    "one_band_dropped": part("gru", 1, np.s_[..., -1], 0),
}

TABULAR = {
    "income_not_logged": skip("log_income"),
    "late_threshold_3": constant("often_late", 1, 3.0),
    "income_threshold_inclusive": operator("high_income", "GreaterOrEqual"),
    "hash_modulus_1000": constant("hash", 1, 1000),
    "two_region_rows_swapped": part("region_table", 0, [41, 42], lambda rows: rows[::-1]),
    "missing_filled_with_0": constant("score_fill", 1, 0.0),
    "lower_income_clip_dropped": constant("income_clip", 1, 1.0),
    "first_age_edge_strict": part("age_edges", 1, 0, 21.5),
    "tables_in_wrong_order": together(
        rewire("features", 2, "product_table"), rewire("features", 4, "age_table")
    ),
    "regions_through_a_byte": through("region_table", 1, TensorProto.UINT8, TensorProto.INT64),
    "large_ids_saturate": before("hash", 0, "Min", 2**30),
    "oldest_bucket_merged": before("age_table", 1, "Min", 4),
    "norm_epsilon_1e-5": attributes("norm", epsilon=1e-5),
    "new_customer_inverted": operator("new_customer", "GreaterOrEqual"),
    "debt_clip_at_1": constant("debt_clip", 2, 1.0),
    "statistics_shifted_a_column": constant("centre", 1, lambda mean: np.roll(mean, 1)),
    "elu_as_relu": operator("first_act", "Relu"),
    "last_merchant_rows_zeroed": part("merchant_table", 0, np.s_[1000:], 0),
    "missing_flag_miswired": rewire("rules", 4, "new_customer"),
    "prime_threshold_750": constant("prime", 1, 750.0),
    "risk_as_logit": skip("risk"),
    "output_floor_dropped": constant("credit_limit", 1, -1e4),
    "late_payments_capped_at_4": before("late_plus_one", 0, "Min", 4.0),
    "debt_ratio_truncated": through("debt_clip", 0, TensorProto.INT32, TensorProto.FLOAT),
    "two_products_swapped": part("product_table", 0, [2, 3], lambda rows: rows[::-1]),
    "standard_clip_dropped": skip("standard"),
}

FAULTS = {
    "classifier": CLASSIFIER,
    "encoder": ENCODER,
    "detector": DETECTOR,
    "recurrent": RECURRENT,
    "tabular": TABULAR,
}
