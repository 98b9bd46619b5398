{-# LANGUAGE RecordWildCards #-}

-- | From decoded values back to bytes, by arithmetic that shares nothing with the decoders.
module Reencode (reencoded) where

import Data.Bits (bit, shiftL, shiftR)
import Data.ByteString.Builder
import qualified Data.ByteString.Lazy.Char8 as Lazy
import Data.Complex (Complex ((:+)))
import qualified Data.Vector.Storable as Vector
import Numeric.Half (fromHalf)
import qualified Tensorwell as T
import Tensorwell.DType

-- | In hexadecimal.
reencoded :: T.Tensor -> Either T.TensorwellError String
reencoded t = Lazy.unpack . toLazyByteString . lazyByteStringHex . toLazyByteString <$> bytes t

bytes :: T.Tensor -> Either T.TensorwellError Builder
bytes t = case (dtype, floatLayout dtype, T.tensorQuantization t) of
  (_, _, Just (T.Quantization scale zero)) ->
    each (\x -> stored (round (x / scale) + toInteger zero)) (T.dequantize t)
  (Double, Just layout, _) -> each (stored . floatBits layout) doubles
  (ComplexHalf, Just layout, _) -> each (pair layout fromHalf) (T.toVector t)
  (ComplexFloat, Just layout, _) -> each (pair layout (id :: Float -> Float)) (T.toVector t)
  (ComplexDouble, Just layout, _) -> each (pair layout (id :: Double -> Double)) (T.toVector t)
  (_, Just layout, _) -> each (stored . floatBits layout) (T.toFloats t)
  (Bool, _, _) -> each (\flag -> word8 (if flag then 1 else 0)) (T.toVector t)
  (UInt8, _, _) -> each word8 (T.toVector t)
  (UInt16, _, _) -> each word16LE (T.toVector t)
  (UInt32, _, _) -> each word32LE (T.toVector t)
  (UInt64, _, _) -> each word64LE (T.toVector t)
  (Int8, _, _) -> each int8 (T.toVector t)
  (Int16, _, _) -> each int16LE (T.toVector t)
  (Int32, _, _) -> each int32LE (T.toVector t)
  _ -> each int64LE (T.toVector t)
  where
    dtype = T.tensorDType t
    doubles = T.toVector t :: Either T.TensorwellError (Vector.Vector Double)
    stored :: Integer -> Builder
    stored n = mconcat [word8 (fromInteger (n `shiftR` (8 * i))) | i <- [0 .. byteLength (component dtype) - 1]]
    pair layout widen (re :+ im) = foldMap (stored . floatBits layout . widen) [re, im]

each :: Vector.Storable a => (a -> Builder) -> Either e (Vector.Vector a) -> Either e Builder
each write = fmap (foldMap write . Vector.toList)

-- | The bits of a value that the layout holds exactly.
floatBits :: RealFloat a => FloatLayout -> a -> Integer
floatBits FloatLayout {..} x
  | isNaN x = layoutNaN
  | not layoutHasSign = toInteger (exponent x - 1 + layoutBias)
  | isInfinite x = sign + (bit layoutExponentBits - 1) `shiftL` layoutMantissaBits
  | x == 0 = sign
  | otherwise = sign + toInteger (power + layoutBias - 1) `shiftL` layoutMantissaBits + digits
  where
    sign = if x < 0 || isNegativeZero x then bit (layoutExponentBits + layoutMantissaBits) else 0
    power = max (exponent x - 1) (1 - layoutBias)
    -- A normal number's leading 1 carries into the exponent.
    digits = round (toRational (abs x) * 2 ^^ (layoutMantissaBits - power))
