{-# LANGUAGE OverloadedStrings #-}

-- | Numbers that survive JSON, by travelling as strings.
module Tensorwell.Number (Number (..), Scalar (..), Seed, Shape) where

import Data.Aeson (ToJSON (..), object, (.=))
import Data.Complex (Complex (..))

-- | A bound or a step. As in torch, the literal @1@ is an integer and @1.0@ is not, which decides
-- the default dtype and whether 'Tensorwell.Arange' counts exactly.
data Number = Whole Integer | Decimal Double
  deriving (Eq, Show)

-- | The value of an element. Numeric literals work here too.
data Scalar = Boolean Bool | Real Number | Complex (Complex Double)
  deriving (Eq, Show)

-- | From -2^63 to 2^64 - 1. Negatives wrap, as in torch.
type Seed = Integer

-- | The length of each dimension. It may be empty, and may hold zeros.
type Shape = [Int]

instance Num Number where
  (+) = onNumbers (+) (+)
  (-) = onNumbers (-) (-)
  (*) = onNumbers (*) (*)
  negate = onNumber negate negate
  abs = onNumber abs abs
  signum = onNumber signum signum
  fromInteger = Whole

instance Fractional Number where
  a / b = Decimal (double a / double b)
  fromRational = Decimal . fromRational

instance Num Scalar where
  (+) = onScalars (+) (+)
  (-) = onScalars (-) (-)
  (*) = onScalars (*) (*)
  negate = onScalar negate negate
  abs = onScalar abs abs
  signum = onScalar signum signum
  fromInteger = Real . Whole

instance Fractional Scalar where
  (/) = onScalars (/) (/)
  fromRational = Real . fromRational

instance ToJSON Number where
  toJSON (Whole n) = toJSON (show n)
  toJSON (Decimal x)
    -- From 2^53 up, the shortest digits may spell a different integer, which an integer dtype would refuse.
    | abs x >= 2 ^ floatDigits x, not (isInfinite x) = toJSON (show (truncate x :: Integer) <> ".0")
    | otherwise = toJSON (show x)

instance ToJSON Scalar where
  toJSON (Boolean flag) = toJSON flag
  toJSON (Real number) = toJSON number
  toJSON (Complex (re :+ im)) = object ["re" .= Decimal re, "im" .= Decimal im]

double :: Number -> Double
double (Whole n) = fromInteger n
double (Decimal x) = x

onNumber :: (Integer -> Integer) -> (Double -> Double) -> Number -> Number
onNumber exact _ (Whole n) = Whole (exact n)
onNumber _ rounded (Decimal x) = Decimal (rounded x)

onNumbers :: (Integer -> Integer -> Integer) -> (Double -> Double -> Double) -> Number -> Number -> Number
onNumbers exact _ (Whole a) (Whole b) = Whole (exact a b)
onNumbers _ rounded a b = Decimal (rounded (double a) (double b))

numeric :: Scalar -> Either Number (Complex Double)
numeric (Boolean flag) = Left (if flag then 1 else 0)
numeric (Real number) = Left number
numeric (Complex z) = Right z

onScalar :: (Number -> Number) -> (Complex Double -> Complex Double) -> Scalar -> Scalar
onScalar real complex = either (Real . real) (Complex . complex) . numeric

onScalars ::
  (Number -> Number -> Number) ->
  (Complex Double -> Complex Double -> Complex Double) ->
  (Scalar -> Scalar -> Scalar)
onScalars real complex a b = case (numeric a, numeric b) of
  (Left x, Left y) -> Real (real x y)
  (x, y) -> Complex (complex (widened x) (widened y))
  where
    widened = either ((:+ 0) . double) id
