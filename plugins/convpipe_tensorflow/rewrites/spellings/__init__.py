"""Operations that a converter lacks, or gets wrong, written with ones that both know."""
